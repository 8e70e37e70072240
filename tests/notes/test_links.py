import pytest

from tests.window.histories import assistant

pytestmark = pytest.mark.sqlite_only


def timeline(memory, name):
    return [excerpt.text for excerpt in memory.about(name).timeline]


def test_a_name_has_a_timeline_and_neighbours_with_sources(memory):
    [later] = memory.add("Yesterday I met Anouk Baird in Lyon.", conversation="b", at="2025-09-01")
    memory.add("Anouk keeps goats.", conversation="a", at="2025-02-01")
    note = memory.remember("Anouk Baird works at Fenwick Dairy.", at="2025-10-01")
    about = memory.about("anouk")
    assert [excerpt.at.month for excerpt in about.timeline] == [2, 9, 10]
    assert {link.name: link.latest.source for link in about.neighbours} == {
        "Lyon": later.id,
        "Fenwick Dairy": note.id,
    }
    assert memory.links()["Anouk Baird", "Lyon"] == 1


def test_names_that_look_alike_stay_apart(memory):
    memory.add(["Our vet is Armand.", "We flew to Arman, then met Mand."], conversation="c")
    assert timeline(memory, "Arman") == ["We flew to Arman, then met Mand."]
    assert timeline(memory, "Nobody") == []


def test_ordinary_capitals_and_the_assistants_headings_are_not_names(memory):
    said = ["Painting is calming. Thanks! On Mondays I see Idris.", assistant("Try these: Deep Breathing.")]
    memory.add(said, conversation="c")
    assert memory.names() == {"Idris": 1}


def test_a_common_noun_that_opens_a_sentence_is_not_a_name(memory):
    said = ["Rent is due. Dentist moved my slot. Tickets went fast.", "Idris moved it to Node.js."]
    memory.add(said, conversation="c")
    assert memory.names() == {"Idris": 1, "Node.js": 1}


def test_a_name_without_capitals_is_found_too(memory):
    memory.add(["lunch with farah was fun", "我和小明去了苏州"], conversation="c")
    assert timeline(memory, "Farah") == ["lunch with farah was fun"]
    assert timeline(memory, "苏州") == ["我和小明去了苏州"]


def test_stored_links_follow_forgetting_and_rewinding(store, memory):
    said = memory.add(
        [f"Day {n}: I rang {'Idris' if n % 100 == 0 else 'home'}." for n in range(600)], conversation="c"
    )
    assert memory.about("Idris").mentions == 6
    assert store.catch_up(only=["links"]) == store.status().jobs
    assert "links" not in [backlog.kind for backlog in store.status().jobs]
    assert memory.names()["Idris"] == 6
    memory.forget(said[100].id)
    memory.rewind(said[450].id)
    assert memory.about("Idris").mentions == 4
    assert store.user("noah").about("Idris").mentions == 0


def test_every_mention_is_found_whatever_its_case_and_ordered_by_the_time_said(memory):
    for n in range(40):
        name = "Farah" if n % 3 else "farah"
        memory.add(f"Trip {n} was with {name}.", conversation=f"c{n}", at=f"{2020 - n}-01-01")
    about = memory.about("Farah", limit=3)
    assert (about.mentions, [excerpt.at.year for excerpt in about.timeline]) == (40, [2018, 2019, 2020])


@pytest.mark.parametrize(
    ("name", "theirs", "others"),
    [
        (
            "Mark",
            [
                "I ate with Mark.",
                "Phoned Mark today.",
                "mark said no",
                "ask mark about it",
                "I hired my friend Mark Ellery.",
            ],
            [
                "Mark the date.",
                "please mark it done",
                "it left a mark",
                "We read Mark Twain.",
                "add a question mark",
            ],
        ),
        (
            "Rose",
            ["I saw Rose.", "Rose is ill.", "dinner with rose", "rose's car broke"],
            [
                "prices rose again",
                "the rose is wilting",
                "We met on Rose Street.",
                "I wrote to Ada Rose.",
                "i like rose tea",
            ],
        ),
        ("Pickle", ["We fed Pickle.", "took pickle to the vet"], ["i am in a pickle"]),
    ],
)
def test_plain_words_and_other_people_are_no_mentions(memory, name, theirs, others):
    memory.add([*theirs, *others], conversation="c")
    assert timeline(memory, name) == theirs


def test_quantities_and_short_days_are_not_names(memory):
    memory.add(["Lots happened. Plenty was said.", "See you on Tues or Thurs, Idris."], conversation="c")
    assert memory.names() == {"Idris": 1}


def test_a_name_that_is_also_a_common_word_is_found_without_capitals(memory):
    memory.add(["lunch with will harker on friday", "The landlord is willing to wait."], conversation="week")
    assert [excerpt.text for excerpt in memory.about("Will Harker").timeline] == [
        "lunch with will harker on friday"
    ]
