import threading

import pytest

from backstory.recall.index.embedder import Embedder
from benchmarks.faults_ledger import batch, tag


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("他下个礼拜去苏州看园林", "苏州"),
        ("买了一台Canon相机", "canon"),
        ("我家的猫很胖", "猫"),
        ("来月、金沢でラーメンを食べる", "ラーメン"),
        ("부산에서 자전거를 샀어요", "자전거"),
        ("ฉันชอบกินมะม่วงมาก", "มะม่วง"),
        ("मेरी बहन जयपुर में रहती है", "जयपुर"),
        ("Мы купили новую палатку", "палатка"),
        ("زُرْتُ المَكْتَبَة أمس", "المكتبة"),
        ("Nous irons à Besançon", "BESANCON"),
        ("Sie wohnt in der Hauptstraße", "hauptstrasse"),
        ("Ｆｕｌｌｗｉｄｔｈ letters", "fullwidth"),
        ("The bug is in parseInvoiceHeader", "invoice header"),
        ("The bug is in parseInvoiceHeader", "parseinvoiceheader"),
        ("Logs go to var/spool/ingest_worker.log", "spool/ingest_worker.log"),
        ("Yusuf’s trombone is dented", "Yusuf's"),
        ("Order ZX-4471 shipped", "zx-4471"),
        ("We bought a canoe", "buying canoes"),
        ("Sent with a 🦉", "🦉"),
        ("To be or not to be", "to be or not to be"),
        ("half an emoji \ud83e and a NUL \0 by the quince", "quince \ud83e \0"),
        ("The pelican flew off", 'pelican" OR (NEAR* -'),
    ],
)
def test_words_are_found_in_any_script_and_form(either, text, query):
    either.add(text, conversation="new")
    assert either.search(query)[0].text == text


@pytest.mark.sqlite_only
@pytest.mark.parametrize("query", ["", "  \n", "?!", "zeppelin", "飞艇"])
def test_a_query_with_nothing_in_common_finds_nothing(either, query):
    assert either.search(query) == []


def test_a_close_word_is_found_before_any_sentence_vector_exists(lived_in):
    lived_in.add("The puppy chewed through a cable.", conversation="new")
    assert texts(lived_in.search("dog"))[0] == "The puppy chewed through a cable."


def test_sentence_vectors_find_a_paraphrase_with_no_close_word(store, lived_in):
    lived_in.add("Been tossing and turning until four every night.", conversation="new")
    store.catch_up()
    best = lived_in.search("insomnia", explain=True)[0]
    assert best.text.startswith("Been tossing")
    assert best.signals["meaning"] > 0


def test_an_answer_is_found_through_the_question_before_it(either):
    turns = [("Abel", "Which instrument did you take up?"), ("Runa", "The oboe, believe it or not.")]
    either.add([{"role": "user", "name": name, "content": text} for name, text in turns], conversation="new")
    assert "The oboe, believe it or not." in texts(
        either.search("What instrument did Runa take up?", limit=2)
    )


def test_naming_a_speaker_prefers_what_they_said(either):
    for name, place in (("Abel", "Crete"), ("Runa", "Skye")):
        either.add({"role": "user", "name": name, "content": f"I went hiking on {place}."}, conversation=name)
    assert either.search("Where did Abel go hiking?")[0].speaker == "Abel"
    assert either.search("Where did Runa go hiking?")[0].speaker == "Runa"


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("query", "dish"),
    [("What did I cook two weeks ago?", "risotto"), ("What did I cook in March?", "goulash"),
     ("What did I cook on 9 May 2024?", "laksa")],
)  # fmt: skip
def test_a_date_in_the_query_picks_among_like_messages(either, query, dish):
    for at, text in (("2024-03-12", "goulash"), ("2024-05-09", "laksa"), ("2024-06-06", "risotto")):
        either.add(f"I cooked {text} for us.", conversation=text, at=at)
    assert dish in either.search(query, now="2024-06-20")[0].text


def test_a_date_that_a_message_mentions_counts_too(either):
    either.add("I visited a foundry three months ago.", conversation="a", at="2024-06-15")
    either.add("I visited a vineyard yesterday.", conversation="b", at="2024-06-15")
    assert "foundry" in either.search("What did I visit in March?", now="2024-07-01")[0].text


def test_the_later_of_two_statements_on_one_matter_comes_first(either):
    either.add("My gym locker is number 18.", conversation="a", at="2024-08-01")
    either.add("My gym locker is number 64.", conversation="b", at="2024-09-01")
    either.add("My gym locker is number 7.", conversation="c", at="2024-07-01")
    assert "64" in either.search("What is my gym locker number?")[0].text


def test_the_passage_that_matches_is_cut_from_a_long_message(either):
    text = "Nothing to see in this line. " * 3000 + "The axolotl is called Pim. " + "Nor in this one. " * 3000
    either.add(text, conversation="long")
    [hit] = either.search("axolotl", limit=1)
    assert "The axolotl is called Pim." in hit.text
    assert hit.text in text
    assert 300 <= len(hit.text) <= 640


@pytest.mark.sqlite_only
@pytest.mark.parametrize("caught_up", [False, True])
def test_a_note_or_section_that_answers_comes_before_chat_on_the_subject(store, lived_in, caught_up):
    lived_in.add(
        [
            {
                "role": "user",
                "content": "I was thinking about the warranty on my bike today, and the courier.",
            },
            {"role": "assistant", "content": "A warranty is worth checking before any repair."},
            {"role": "user", "content": "My courier was late again, and I had to wait in."},
        ],
        conversation="chat",
    )
    lived_in.add_document(
        "# Returns\n\nPost it back.\n\n# Warranty\n\nFrames are covered for six years.", name="terms.md"
    )
    note = lived_in.remember("The courier's account number is 88213.")
    if caught_up:
        store.catch_up()
    assert lived_in.search("What is the courier account number?")[0].source == note.id
    assert "six years" in lived_in.search("How long does the warranty cover frames?")[0].text


def test_the_current_note_outranks_the_one_it_ended_even_on_the_old_words(either):
    old = either.remember("Rents a flat in Leith", key="home", at="2023-01-01")
    new = either.remember("Owns a croft on Harris", key="home", at="2024-01-01")
    assert [hit.source for hit in either.search("flat in Leith", limit=2)] == [new.id, old.id]
    assert either.search("flat in Leith", now="2023-06-01")[0].source == old.id


def test_filters_keep_only_what_passes(either):
    either.add("A heron stood in the pond.", conversation="a", at="2024-03-01")
    either.add("A heron flew over the barn.", conversation="b", at="2024-04-01")
    either.remember("Likes every heron", at="2024-05-01")
    assert texts(either.search("heron", conversation="a")) == ["A heron stood in the pond."]
    assert texts(either.search("heron", since="2024-04-01", until="2024-05-01")) == [
        "A heron flew over the barn."
    ]
    assert texts(either.search("heron", kind="note")) == ["Likes every heron"]
    assert either.search("heron", conversation="never held") == []


def test_a_retired_branch_is_not_found(either):
    first, _ = either.add(["The parcel goes to Ghent.", "Address it to the ropewalk."], conversation="new")
    assert either.search("ropewalk")
    either.rewind(first.id)
    assert not any("ropewalk" in text for text in texts(either.search("ropewalk")))


def test_signals_add_up_to_the_score(lived_in):
    hits = lived_in.search("When is the boiler engineer coming?", explain=True)
    assert hits[0].signals["words"] > 0
    for hit in hits:
        assert sum(hit.signals.values()) == pytest.approx(hit.score, abs=0.01)


def test_included_memories_merge_by_how_well_each_matches(store, lived_in):
    handbook = store.user("handbook")
    handbook.add_document("Parking permits are issued by the front desk.", name="parking.md")
    handbook.add_document("The kettle in the kitchen is for everyone.", name="kitchen.md")
    store.catch_up()
    both = store.user("mira", include=[handbook])
    assert both.search("Who issues parking permits?")[0].kind == "document"
    assert both.search("Did I forget to descale the kettle?")[0].kind == "message"


def test_another_users_words_do_not_move_a_score(store, lived_in):
    before = lived_in.search("fern by the window", now="2024-02-01")
    store.user("other").add(["fern window ferns"] * 100, conversation="c")
    store.user("other").search("fern")
    assert lived_in.search("fern by the window", now="2024-02-01") == before


def test_asking_what_the_assistant_said_prefers_its_turn(either):
    either.add(
        [
            {"role": "user", "content": "I need a varnish for an oak table."},
            {"role": "assistant", "content": "For an oak table, a matt polyurethane varnish wears best."},
        ],
        conversation="new",
    )
    assert either.search("Which varnish did you recommend?")[0].origin == "assistant"
    assert either.search("What did I need varnish for?")[0].origin == "user"


@pytest.mark.parametrize(
    "ask",
    [
        lambda memory, text: memory.search(text),
        lambda memory, text: memory.context(text, budget=999).messages,
    ],
    ids=["search", "context"],
)
def test_nobody_waits_while_another_query_is_embedded(store, monkeypatch, ask):
    team = store.user("team")
    team.add_document("The ferry to Skye leaves at noon.", name="ferries.txt")
    store.catch_up()
    assert team.search("ferry")
    embed, meanwhile = Embedder.sentence, []

    def slowly(self, text):
        if text == "When does the ferry leave?":
            other = threading.Thread(target=lambda: meanwhile.extend(ask(team, "Skye?")))
            other.start()
            other.join(10)
            assert meanwhile
        return embed(self, text)

    monkeypatch.setattr(Embedder, "sentence", slowly)
    assert ask(store.user("newcomer", include=[team]), "When does the ferry leave?")
    assert meanwhile


@pytest.mark.sqlite_only
@pytest.mark.parametrize("either", [None], indirect=True)
def test_messages_that_differ_only_in_a_number_are_all_found(either):
    batches = {name: batch(name) for name in (f"r{number}" for number in range(40))}
    for name, messages in batches.items():
        either.add(messages, conversation=name)
    for name, messages in list(batches.items())[:4]:
        found = texts(either.search(tag(name), limit=len(messages)))
        assert sorted(found) == sorted(message["content"] for message in messages)
