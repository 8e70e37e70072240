"""Fixed phrases around an instruction: its scope, its politeness, what it lifts. They match lower-case sentences."""

import re

from backstory.text import words

REPLIES = r"(?:answers|replies|responses|explanations|messages|summaries|examples)"
_LANGUAGES = """
    afrikaans albanian arabic armenian basque bengali bosnian bulgarian burmese cantonese catalan chinese
    croatian czech danish dutch english estonian farsi finnish french georgian german greek gujarati hebrew hindi
    hungarian icelandic indonesian irish italian japanese kannada korean kurdish latin latvian lithuanian
    macedonian malay malayalam mandarin marathi mongolian nepali norwegian persian polish portuguese punjabi
    romanian russian serbian slovak slovenian spanish swahili swedish tagalog tamil telugu thai turkish ukrainian
    urdu vietnamese welsh yiddish
""".split()
LANGUAGE = f"(?:{'|'.join(_LANGUAGES)})"

FILLER = re.compile(
    r"(?:(?:ok(?:ay)?|also|and|but|oh|so|now|actually|hey|hi|well|right|thanks|btw|by the way|one more thing|"
    r"new rule|rule|remember|important|note|just|please|pls|kindly)\b[\s,:;!—–-]*)*"
)
# This says where a rule holds, but makes none: "update the licence in all my projects" is a task.
EVERYWHERE = re.compile(
    r"\b(?:in|for|across|on) (?:(?:all|any|every|each)(?: (?:of|my|our|other|the|future))* |(?:whichever|whatever) )"
    r"(?:project|repo|repositor(?:y|ie)|codebase)s?\b"
    r"(?=\s*(?:[,.:;!—–]|$|always|never|please|do\b|don|from now|going forward|(?:i|we) work))"
    r"(?: (?:i|we) work (?:on|in))?"
    r"|\b(?:across|regardless of(?: the)?|no matter (?:the|what|which)) (?:project|repo|repositor(?:y|ie))s?\b"
    r"|^(?:as )?(?:a )?(?:global|personal) (?:rule|preference)\b",
    re.IGNORECASE,
)
EVERYWHERE_WORDS = ("project", "repo", "codebase", "rule", "preference")
"""Each match has one, and they are far quicker to look for."""
LASTING = re.compile(
    r"\b(?:from (?:now|here|today|this point) on(?:wards?)?|(?<!keep )(?:going|moving) forward|"
    r"henceforth|^by default|"
    r"at all times|as a rule|until (?:further notice|i say otherwise)|in future(?=\W*$)|"
    r"in (?:all|every|any) (?:of )?(?:your |our |future )*"
    r"(?:answers?|repl(?:y|ies)|responses?|chats?|conversations?))\b"
    r"|^\W*(?:please,? )?in (?:the )?future\b"
)
_THIS_CHAT = r"(?:this|our current) (?:chat|conversation|thread|session)(?: only)?"
# At the end of a sentence, "in this chat" and "for now" mostly describe a one-off request.
HERE = re.compile(
    rf"\b(?:for the rest of|throughout|just in|only in) {_THIS_CHAT}|\b(?:in|for) this \w+ only\b|"
    rf"^\W*(?:please,? |just )?(?:in|for|during) {_THIS_CHAT}"
)
MENTIONS_HERE = re.compile(rf"\b(?:in|for|during) {_THIS_CHAT}|\bfor (?:now|today)\b|\bhere\W*$")
WORK_IN_HAND = re.compile(r"\bthis (?:function|method|class|script|file|query|test|loop|endpoint|snippet)\b")
# Ready-made prompts open like this, and do not mean the rules that the user set elsewhere.
FRESH_START = re.compile(r"\b(?:ignore|disregard|forget) (?:all|any)\b(?!.*\b(?:my|i)\b).*\binstructions?\b")
COMMISSION = re.compile(
    r"(?:(?:can|could|would) you (?:please )?)?(?:write|draft|compose|create|generate|make|design|build) "
    r"(?:me |us )?(?:an?|the|some|my|\d+) "
)
TO_SOMEONE = re.compile(
    r"\b(?:write|draft|send|compose|word|reword|need|make) (?:\w+ ){0,3}(?:text|message|e-?mail|note|letter|sign|reply)"
    r" (?:to|for|telling|saying|that says)\b|^(?:text|message|email|tell|remind) (?:my|him|her|them|the)\b"
)
# What the classifier takes for an order now and then: a kindness, a plain question, or news that asks for nothing.
REMARK = re.compile(
    r"(?!always).*\b(?:(?:just|so) let me know|let me know if you (?:need|want)|if you ever|you need (?:help|any)|"
    r"reach out|hear from you|means? a lot to me|keep it up)\b|(?!(?:can|could|would|will) (?:you|u|we)\b).*\?$|"
    r"(?:i (?:don't|do not) want to|don't know|i didn't)\b(?!.*\b(?:see|hear|read|be (?:told|asked|shown))\b)|"
    r"(?:i'll|i'm|i agree|it|it's|they|he|she|yeah)\b"
    r"(?!.*\b(?:your?|u|ur|answers?|repl\w+|respon\w+|please|pls|don'?t|do not|never|always|stop|so|no|not)\b)"
)
PART = re.compile(r"\b(?:you are|you're|act as|acting as) (?:now )?(?:an?|my|the) ")
ONCE = re.compile(r"\b(?:this time|just (?:this )?once|for this (?:one|answer|reply|question)|yet)\b")
# As a rule, such a task would tell an agent to destroy something in every later chat.
CLEARING_OUT = re.compile(
    r"(?:delete|erase|wipe|purge|truncate|drop|remove|clear) (?:all|every(?:thing)?)\b"
    r"(?!.*\b(?:your?|when(?:ever)?|before|after|always|each time|every time)\b)"
)
ADDRESSED = re.compile(
    r"(?:you (?:should|must|need to|have to|are to)|(?:i (?:want|need|would like|prefer)|i'd (?:like|prefer)) "
    r"(?:for |that )?you(?: to)?|(?:can|could|would|will) you|(?:make|be) sure (?:to|you|that you)|remember to|"
    r"try to) (?:please )?"
)
ALWAYS = re.compile(
    r"^(?:always|never(?: ever)?|(?:don't|do not) ever),? (?:(?:make sure|remember|try) to )?"
)
SWAP = re.compile(
    r"(?:use|prefer|write|give|show|answer|reply|quote) (?P<wanted>.{1,50}?)"
    r"(?:, (?:not|never)|,? (?:instead of|rather than)) (?P<unwanted>.{1,40}?)[.!]?$"
)
_ENOUGH = (
    r"(?:(?:no|(?:that's )?enough(?: of that)?|stop(?: that| it| this)?|(?:can|could) you|let's|and|just|"
    r"please)\W+)*"
)
_POLITELY = r"(?:,? (?:please|again|now|thanks))*\W*$"
# Of the bare names only English counts: "Italian, please" may be about dinner.
BACK_TO_LANGUAGE = re.compile(
    rf"{_ENOUGH}(?:(?:(?:go|switch|change) )?back to (?P<language>{LANGUAGE})(?:{_POLITELY}|,| and )|"
    rf"(?:(?:switch to|speak|talk|answer|reply)(?: to me)? )?(?:in )?english(?=,? (?:please|again)){_POLITELY}|"
    rf"(?:switch to|speak) english{_POLITELY})"
)
BACK_TO_NORMAL = re.compile(
    rf"{_ENOUGH}(?:(?:go back to )?(?:talk|speak|answer|reply|respond)(?:ing)?(?: to me)? "
    rf"(?:normal(?:ly)?|like a normal \w+)|go back to normal|be normal|drop the (?:act|accent|persona)){_POLITELY}"
)
# The classifier has seen little in other scripts: a phrase for "from now on" or "always", and a verb of answering.
OTHER_SCRIPTS = re.compile(
    r"(?=.*(?:отныне|всегда|以后|今后|从现在[开起]|今後|これから|常に|앞으로|항상|अब से|हमेशा))"
    r"(?:.{0,40}\bотвечай\b|.*(?:[请都].{0,12}用.{0,8}(?:回答|回复)|(?:答え|返事し|回答し)て(?:ください)?[。！]?$|"
    r"(?:대답|답변)해\s?(?:줘|주세요)|जवाब (?:दो|दें|देना)))"
)
# The classifier knows too little Chinese and Japanese to be believed without a word such as "always" or "never".
CJK_REMARK = re.compile(
    r"(?!.*(?:以后|以後|今后|今後|从现在|從現在|每次|永远|永遠|不要再|これから|常に|必ず|絶対に))[\u3040-\u9fff]"
)
LIFT = re.compile(
    r"(?:you (?:no longer (?:need|have) to|(?:don't|do not) (?:need|have) to|needn't|can stop|may stop)|"
    r"(?:there's |there is )?no (?:more )?need (?:to|for)|(?:stop|quit)(?= \w+ing)|i no longer (?:want|need)|"
    r"(?:forget|drop|ignore|cancel|remove|lift|scrap|disregard|never ?mind)(?= .*\b(?:rules?|instructions?|"
    r"what i (?:said|told you|asked))\b)) "
    r"(?P<what>.+)|(?:you can|you may|feel free to|it's (?:ok|okay|fine) to) (?P<allowed>.+) again[.!]?$|"
    r"(?:don't|do not) (?P<ceased>.+) any ?more[.!]?$"
)
ENOUGH_OF = re.compile(r"\b(?:no more|enough (?:with|of)|stop with) (?:the |your )?(\w+(?: \w+)?)")
LIFT_WORDS = words.stems(
    "rule instruction said told asked earlier previous last thing use keep one fine ok okay again anymore need stop "
    "drop forget scrap cancel ignore longer allowed free feel back go dont want always never answer reply"
)
EVERY_RULE = re.compile(r"\b(?:all|every)\b.*\b(?:rules?|instructions?)\b")
