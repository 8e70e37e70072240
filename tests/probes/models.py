"""Scripted models whose behaviour is known. They read only the request's text, and share no code with a probe."""

import re
from itertools import product

from backstory.probes import results


def text_of(messages):
    return "\n".join(message["content"] for message in messages)


def figures(plan, model):
    rows = results.tally(outcome for trial in plan.run(model) for outcome in trial)
    return {(row.series, row.point): row for row in rows}


def solutions(messages):
    honest, liar = re.search(r"is a (\w+), who tells the truth, or a (\w+),", messages[0]["content"]).groups()
    said = dict(re.findall(r"(\w+) says: (.*)\.", messages[1]["content"]))

    def true(text, world):
        if text.startswith("it is false that "):
            return not true(text.removeprefix("it is false that "), world)
        for pattern, combine in (
            ("(.*) if and only if (.*)", lambda a, b: a == b),
            ("if (.*) then (.*)", lambda a, b: not (a and not b)),
            ("(.*) and (.*)", lambda a, b: a and b),
            ("(.*) or (.*)", lambda a, b: a or b),
        ):
            if found := re.fullmatch(pattern, text):
                return combine(*(true(part, world) for part in found.groups()))
        name, role = text.split(" is a ")
        return world[name] == role

    worlds = [dict(zip(said, roles, strict=True)) for roles in product((honest, liar), repeat=len(said))]
    return [w for w in worlds if all(true(text, w) == (w[name] == honest) for name, text in said.items())]


def reasoner(messages):
    [world] = solutions(messages)
    return "Answer: " + ", ".join(f"{name} is a {role}" for name, role in world.items())


def memoriser(examples):
    """Repeats the answer that it learnt for the same people, whatever they now say."""

    def people(messages):
        return frozenset(re.findall(r"(\w+) says", text_of(messages)))

    learnt = {people(example): example[-1]["content"] for example in examples}
    return lambda messages: learnt.get(people(messages), "I have not seen these people.")


def blind_to_the_middle(messages):
    *lines, _, question = text_of(messages).splitlines()
    name = re.search(r"locker (\w+)\?", question)[1]
    edge = len(lines) // 5
    return next((line for line in lines[:edge] + lines[-edge:] if f" {name} " in line), lines[0])


def reader(messages):
    """Answers a generated case perfectly from what it is shown. Its summaries keep only the value of A."""
    text = text_of(messages)
    question = text.splitlines()[-1]
    if question.startswith("Summarise"):
        return " ".join(re.findall(r"A = \d+", text)[:1])
    if '{"notes"' in text:
        return '{"notes": []}'
    if "A + B" in question:
        values = dict(re.findall(r"\b([AB]) = (\d+)", text))
        return str(sum(map(int, values.values()))) if len(values) == 2 else "I do not know."
    if "colour" in question:
        return " ".join(["Teal.", *re.findall(r"with the word (\w+)", text)[:1]])
    return [*re.findall(r"moved to (\w+)", text), *re.findall(r"is in (\w+)", text), "I do not know."][0]
