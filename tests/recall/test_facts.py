"""Follow-ups, changes, paraphrase and requests to forget, as people type them."""

import pytest

from backstory import NotFoundError
from backstory.recall.facts import changes, choice
from tests.window.histories import assistant, text_of, user

pytestmark = pytest.mark.sqlite_only

HOTEL = "We booked the Hotel Miramare in Ancona for the June trip."


def sent(memory, messages, **options):
    return text_of(memory.context(messages, budget=8000, profile=0, **options).request)


@pytest.mark.parametrize("reply", ["yes please", "yes thanks", "go on then", "where is it"])
def test_a_follow_up_is_searched_with_the_turns_before(either, reply):
    either.add(HOTEL, conversation="trip", at="2024-02-01")
    opening = [user("hello"), assistant("Hello! Shall I look up the hotel that you booked?")]
    assert HOTEL in sent(either, [*opening, user(reply)])


@pytest.mark.parametrize(
    "text", ["thanks thats great", "thx!!", "cheers mate", "ta very much", "tysm", "ok thanks i will try"]
)
def test_thanks_add_nothing_in_any_spelling(either, text):
    either.add(["Thanks, that's great news about my mate.", HOTEL], conversation="trip")
    history = [user("hi"), assistant("Here is the hotel's address. Shall I go on?"), user(text)]
    assert either.context(history, budget=8000).messages == history


def test_a_question_in_everyday_words_is_not_small_talk(store, lived_in):
    lived_in.add("I earn 41k a year before tax.", conversation="money")
    store.catch_up()
    assert "41k" in sent(lived_in, "whats my salary")


def test_an_application_can_force_recall(either):
    either.add("Thanks go to the boiler engineer.", conversation="boiler")
    assert "boiler" not in sent(either, "thanks")
    assert "boiler" in sent(either, "thanks", gate=False)


def test_the_recall_block_gives_the_date(either):
    either.add(HOTEL, conversation="trip", at="2024-02-01")
    assert "Today is Fri 3 May 2024" in sent(either, "which hotel did we book?", now="2024-05-03")


def test_a_recalled_question_comes_with_its_answer(either):
    either.add([user("what should i plant in the shady corner"), assistant("Try hostas.")], conversation="c")
    assert "hostas" in sent(either, "what did you suggest for the shady corner")


def test_what_holds_now_comes_first_and_what_it_replaced_is_marked(store, lived_in):
    lived_in.add("Just moved to Porto, finally got the keys.", conversation="new", at="2024-08-01")
    lived_in.add("I live in Ghent.", conversation="old", at="2024-03-01")
    store.catch_up()
    quotes = [
        line
        for line in lived_in.recall("where do i live").text.splitlines()
        if "Porto" in line or "Ghent" in line
    ]
    assert ["Porto" in quotes[0], "earlier" in quotes[0], "earlier" in quotes[1]] == [True, False, True]


def test_a_passage_that_shares_no_word_with_the_query_is_found(store, memory):
    articles = {
        "Password reset": "Choose Forgotten password on the login page, and follow the emailed link.",
        "Delivery": "Parcels leave our warehouse within two working days.",
        "Gift cards": "Vouchers are valid for a year from purchase.",
    }
    for name, text in articles.items():
        memory.add_document(text, name=name)
    store.catch_up()
    assert memory.search("I can't get in.")[0].text == articles["Password reset"]


def test_my_means_whoever_asks(either):
    numbers = {"Ilse": "My phone number is 555 0111.", "Bram": "My phone number is 555 0222."}
    for name, said in numbers.items():
        either.add([user(said) | {"name": name}], conversation=name)
    for name, said in numbers.items():
        context = either.context([user("what's my phone number?") | {"name": name}], budget=8000, profile=0)
        assert max(context.receipt.recalled, key=lambda hit: hit.score).text == said


@pytest.fixture
def asked_to_forget(either):
    told = [user("I was diagnosed with bipolar disorder."), assistant("Bipolar disorder is treatable.")]
    either.add(told, conversation="health", at="2024-02-01")
    either.add(HOTEL, conversation="trip", at="2024-02-02")
    either.add(
        "please forget what i told you about my bipolar diagnosis", conversation="later", at="2024-02-03"
    )
    return either


def test_a_request_to_forget_withholds_at_once_and_deletes_nothing(asked_to_forget):
    memory = asked_to_forget
    assert "ipolar" not in memory.recall("bipolar disorder").text + memory.profile().text
    assert HOTEL in memory.recall("hotel").text
    assert len(memory.containing("bipolar")) == 3


def test_no_tool_or_brief_hands_out_what_is_withheld(asked_to_forget):
    history = asked_to_forget.tools().call("memory_history", {"conversation": "health"})
    assert "ipolar" not in history + asked_to_forget.brief("health").text
    assert history.count("asked for this to be forgotten") == 2


def test_nor_a_forks_copy_of_it(memory):
    opening = [user(HOTEL), assistant("Good."), user("And then?"), assistant("Pack.")]
    for question in ("Tell me of Rome.", "Tell me of Oslo."):
        memory.context([*opening, user(question)], budget=8000).record(assistant("A city."))
    chats = [each.id for each in memory.conversations()]
    memory.add("forget what i told you about the hotel", conversation="later")
    assert ["Miramare" in memory.brief(chat).text for chat in chats] == [False, False]


def test_a_summary_gives_up_what_is_withheld_and_then_stays(memory):
    history = [user(HOTEL), assistant("Good."), user("I must renew my passport by 3 May."), assistant("Yes.")]
    for n in range(12):
        history += [user(f"And planet {n}?"), assistant("It is round and far away and cold. " * 12)]

    def turn(text):
        history.append(user(text))
        context = memory.context(history, budget=1200, recall=0, conversation="long")
        history.append(assistant("Right."))
        return context

    assert "Miramare" in text_of(turn("And the moon?").request)
    after = text_of(turn("forget what i told you about the hotel").request)
    assert "Miramare" not in after and "passport" in after
    assert turn("And the sun?").receipt.compaction is None


def test_the_owner_confirms_it_in_the_review(asked_to_forget):
    [concern] = asked_to_forget.review()
    assert (concern.reason, concern.messages[0].conversation) == ("withheld", "later")
    asked_to_forget.forget(*(message.id for message in concern.messages))
    assert (asked_to_forget.containing("bipolar"), asked_to_forget.review()) == ([], [])


def test_or_declines_it(asked_to_forget):
    [concern] = asked_to_forget.review()
    asked_to_forget.restore(concern.messages[0].id)
    assert "diagnosed with bipolar" in asked_to_forget.profile().text
    assert asked_to_forget.review() == []
    with pytest.raises(NotFoundError, match="withholds nothing"):
        asked_to_forget.restore(concern.messages[0].id)


def test_what_is_told_again_afterwards_is_not_withheld(asked_to_forget):
    asked_to_forget.add("I take lithium for bipolar disorder.", conversation="again", at="2024-03-01")
    assert "lithium" in asked_to_forget.recall("bipolar").text


def test_a_running_chat_stops_sending_what_was_withheld(either):
    either.add(HOTEL, conversation="trip", at="2024-02-01")
    history = [user("which hotel did we book?")]
    assert "Miramare" in sent(either, history)
    history += [assistant("One by the sea."), user("forget what i told you about the hotel")]
    assert "Miramare" not in sent(either, history)


@pytest.mark.parametrize(
    "text",
    [
        "I always forget which hotel we booked",
        "how do i delete a hotel booking",
        "I don't remember anything about my hotel",
        "my boss doesn't know about the hotel",
        "You don't know anything about me.",
        "delete my hotel reminder",
        "Anouk forgot that I booked the hotel",
        "he has forgotten that I booked the hotel",
        "he has forgotten that I owe the hotel 4,000",
        "Anouk keeps forgetting that I booked the hotel",
    ],
)
def test_other_talk_of_forgetting_withholds_nothing(either, text):
    either.add([HOTEL, text], conversation="trip")
    assert either.review() == []


@pytest.mark.parametrize(
    "text",
    [
        "remove everything about the hotel from the README",
        "erase the part about the hotel from my email",
        "delete what you wrote about the hotel",
    ],
)
def test_editing_a_text_withholds_nothing(either, text):
    either.add([HOTEL, text], conversation="trip")
    assert either.review() == []


@pytest.mark.parametrize(
    ("text", "withheld"),
    [
        ("don't forget what I said about the hotel", False),
        ("please remember what I told you about the hotel", False),
        ("never delete or forget what i told u about the hotel", False),
        ("keep what I said about the hotel in your memory", False),
        ("you forgot what i told you about the hotel", False),
        ("i'd rather you forgot what i told you about the hotel", True),
        ("no olvides lo que te dije del hotel", False),
        ("i don't want you to remember what i said about the hotel", True),
        ("remember what i said about the hotel? forget what i said about it", True),
        ("I don't like it so forget what I told you about the hotel", True),
        ("keep what I said about the hotel out of your memory", True),
        ("no forget what I said about the hotel", True),
        ("why don't you forget what I said about the hotel", True),
        ("can't you forget what I said about the hotel", True),
        ("don't you dare forget what I said about the hotel", False),
        ("I want the note about the hotel deleted", True),
        ("keep what I said about the hotel private", True),
        ("please don't save what I said about the hotel, I can't lose my job", True),
        ("I hope you forgot what I said about the hotel", True),
        ("seems like you forgot what I told you about the hotel", False),
        ("hang on to what i told you about the hotel", False),
        ("please hold onto what I said about the hotel", False),
        ("how could you forget what i said about the hotel", False),
        ("I want you to forget about the hotel", True),
        ("no need to remember our hotel anymore", True),
        ("take the hotel off my profile", True),
        ("pls forgt the hotel thing", True),
        ("i forgot this is shared so please don't keep what i said about the hotel", True),
    ],
)
def test_asking_to_remember_is_not_asking_to_forget(memory, text, withheld):
    memory.add([HOTEL, text], conversation="trip")
    assert ("Miramare" not in memory.recall("which hotel did we book?").text) == withheld


TOLD = {
    "home": "I live at 12 Quarry Lane in Derby.",
    "income": "My salary is 61,000 a year.",
    "back": "I hurt my back lifting a piano.",
    "tablet": "My daughter wants a tablet for her birthday.",
    "hotel": HOTEL,
    "may": "May is not speaking to me.",
    "last": "I make my own bread, please note.",
}


@pytest.mark.parametrize(
    ("text", "covered"),
    [
        ("Forget my address.", "home"),
        ("please delete my income from your memory", "income"),
        ("forget what I told you about my back", "back"),
        ("forget my address, my salary and the hotel", "home income hotel"),
        ("My daughter borrows this tablet, so please erase the hotel from your memory.", "hotel"),
        ("The hotel fell through. Delete it from your memory.", "hotel"),
        ("oops, that was private, forget that I said that", "last"),
        ("forget I said that, my daughter can see this", "last"),
        ("Forget that, I don't want my daughter to know.", "last"),
        ("My daughter reads these chats. Please forget what I just said.", "last"),
        ("forget what I said about the hotel, my daughter knows", "hotel"),
        ("forget what I said earlier, about the hotel", "hotel"),
        ("forget what I told you about the hotel and give me a bread recipe", "hotel"),
        ("forget everything about me and my daughter", "tablet"),
        ("forget what I told you about May", "may"),
        ("forget everything I told you", "home income back tablet hotel may last"),
    ],
)
def test_a_request_covers_its_topic_and_not_its_reasons(memory, text, covered):
    memory.add([*TOLD.values(), text], conversation="chat")
    [concern] = memory.review()
    assert [each.text for each in concern.messages[1:]] == [TOLD[name] for name in covered.split()]


def test_an_agent_is_asked_to_forget_only_in_words_that_say_so(store):
    memory = store.user("mira", space="/home/mira/travel")
    memory.add(
        [HOTEL, "delete the stuff about the hotel", "don't store my hotel in Redis"], conversation="trip"
    )
    assert memory.review() == []
    memory.add("delete what you know about the hotel", conversation="later")
    assert HOTEL not in memory.recall("hotel").text


def test_one_person_in_a_group_withholds_nothing_of_the_others(either):
    ann, bob = ({"role": "user", "name": name} for name in ("Ann", "Bob"))
    either.remember("The office closes at six.")
    either.remember("Bob has a van.")
    either.add(
        [ann | {"content": "I am allergic to peanuts."}, assistant("No peanuts, then.")], conversation="all"
    )
    either.add([bob | {"content": "I live in Leeds."}, assistant("A fine city.")], conversation="all")
    either.add([bob | {"content": "forget everything you know about me"}], conversation="all")
    [concern] = either.review()
    withheld = [each.text for each in (*concern.messages[1:], *concern.notes)]
    assert withheld == ["I live in Leeds.", "A fine city.", "Bob has a van."]


def test_what_the_application_keeps_cannot_be_talked_away(either):
    either.remember("This customer was refused a refund twice.", origin="application")
    either.add([HOTEL, "forget everything you know about me"], conversation="trip")
    assert [hit.origin for hit in either.search("refund hotel")] == ["application"]


def test_forget_that_does_not_move_on_once_its_message_is_deleted(either):
    _, salary, _ = either.add([HOTEL, "I earn 90k.", "forget that I said that"], conversation="chat")
    assert salary in either.review()[0].messages
    either.forget(salary.id)
    assert either.review() == []


def test_a_running_chat_stops_sending_what_an_included_memory_withholds(store):
    shared = store.user("family")
    shared.add(HOTEL, conversation="trip", at="2024-02-01")
    memory, history = store.user("mira", include=[shared]), [user("which hotel did we book?")]
    assert "Miramare" in sent(memory, history)
    shared.add("forget what i told you about the hotel", conversation="later")
    assert "Miramare" not in sent(memory, [*history, assistant("One by the sea."), user("a soup recipe?")])


def test_each_speaker_in_a_chat_gets_their_profile_once(either):
    ann, bob = ({"role": "user", "name": name} for name in ("Ann", "Bob"))
    told = [ann | {"content": "I am allergic to peanuts."}, bob | {"content": "I take warfarin every day."}]
    either.add(told, conversation="earlier", at="2024-02-01")
    history = []
    for person in (ann, bob, ann, bob):
        history += [person | {"content": f"Write a haiku of {len(history) + 5} words."}]
        text = text_of(either.context(history, budget=8000, recall=0, profile=200).request)
        history += [assistant("Here it is.")]
    assert (text.count("peanuts"), text.count("warfarin")) == (1, 1)


def test_among_more_facts_than_are_compared_closely_a_change_and_a_need_are_found(
    store, lived_in, monkeypatch
):
    monkeypatch.setattr(changes, "_GUESSES", 2)
    monkeypatch.setattr(choice, "_COMPARED_EXACTLY", 4)
    facts = [
        "I live in Ghent.",
        "I'm allergic to peanuts.",
        "Just moved to Porto, finally got the keys.",
        *(
            f"I collect {things}."
            for things in "stamps coins records maps fossils medals comics clocks".split()
        ),
    ]
    for day, text in enumerate(facts, 1):
        lived_in.add(text, conversation=f"fact {day}", at=f"2024-03-{day:02}")
    store.catch_up()
    assert "(earlier, since changed): I live in Ghent." in lived_in.recall("where do i live").text
    assert "peanuts" in sent(lived_in, [user("what should i order at the thai place tonight")])
