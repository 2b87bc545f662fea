"""The searches for everyday sounds and places that `init` offers as background."""

import re
from collections.abc import Sequence

_SPEECH = "speech speak talk voice conversation chatter babble crowd people man woman child"
_MUSIC = "music sing song melody guitar piano violin drum trumpet flute organ"
# A car alarm is seldom heard in a recording of traffic.
_TRAFFIC = r"street traffic car(?!\Walarm) engine truck lorry bus motorcycle motorbike horn honk"
_WATER = "water tap faucet sink drip drop splash pour"
_CROCKERY = "dish plate cutlery cup crockery clink kitchen"

SEARCHES = {
    "people talking": _SPEECH,
    "background music": _MUSIC,
    "room tone": "room hum fan silence",
    "street ambience": _TRAFFIC,
    "restaurant ambience": f"{_SPEECH} {_CROCKERY} restaurant cafe laugh laughter",
    "supermarket ambience": f"{_SPEECH} supermarket shop beep trolley cart",
    "children in a playground": f"{_SPEECH} playground kid shout scream yell laugh laughter",
    "audience applause": "applause clap cheer crowd audience whistle",
    "people laughing": f"{_SPEECH} laugh laughter giggle chuckle",
    "baby crying": "baby babies infant cry cries scream sob",
    "coughing and sneezing": "cough sneeze sniff throat wheeze",
    "eating and drinking sounds": "eat chew crunch drink sip swallow gulp slurp",
    "footsteps": "footstep step walk feet foot",
    "doors opening and closing": "door knock creak squeak slam latch lock",
    "typing on a keyboard": "keyboard type typewriter mouse click computer",
    "paper and plastic rustling": "paper plastic page rustle crumple crinkle bag tear",
    "washing dishes": f"{_WATER} {_CROCKERY} glass",
    "frying food": "fry sizzle cook boil kitchen",
    "shower running": f"{_WATER} shower bath bathroom toilet flush rain",
    "washing machine running": "washing washer laundry dryer dishwasher",
    "vacuum cleaner running": "vacuum hoover dryer hairdryer blower",
    "clock ticking": "clock tick tock",
    "phone ringing": "phone telephone ring ringtone alarm beep buzzer doorbell",
    "hammering and sawing wood": "hammer saw handsaw knock bang nail tool construction",
    "power drill": "drill jackhammer tool construction dentist",
    "lawn mower running": "lawn mower lawnmower mow engine motor chainsaw",
    "dogs barking": "dog puppy puppies bark growl howl woof",
    "cats meowing": "cat kitten meow miaow purr",
    "farm animals": "farm animal cow cattle moo sheep goat lamb bleat pig oink hen chicken cluck "
    "rooster cockerel crow horse neigh donkey duck quack goose geese dog",
    "birds in a forest": "bird birdsong chirp tweet crow owl robin blackbird woodpecker forest",
    "insects at night": "insect cricket cicada frog toad croak owl mosquito bee buzz chirp",
    "rain and thunder": "rain raindrop rainfall thunder thunderstorm storm hail drip",
    "wind in trees": "wind gust storm leaves rustle",
    "waves on a beach": "wave sea ocean surf beach water splash gull seagull wind",
    "campfire crackling": "fire campfire fireplace crackle flame",
    "train passing": "train railway tram subway metro horn",
    "airplane flying over": "airplane aeroplane plane aircraft jet helicopter engine",
    "church bells ringing": "church bell chime",
    "fireworks display": "firework firecracker explosion bang gun gunshot gunfire shot",
}
"""Each search, and patterns for the words of labels whose sound its results would contain."""


def searches_without(labels: Sequence[str]) -> list[str]:
    """The searches whose results should hold none of these sounds, judged by English words."""
    text = "\n\n".join(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", label) for label in labels)
    return [search for search, words in SEARCHES.items() if not _mentions(text, words)]


def _mentions(text: str, words: str) -> bool:
    """In any regular inflection: "clap" finds "clapping", and "sneeze" finds "sneezing"."""
    stems = "|".join(re.sub("e$", "(?:e|(?=ing))", word) for word in words.split())
    return bool(re.search(rf"\b(?:{stems})(?:e?s|d|[bgmnpt]?(?:ing|ed))?\b", text, re.IGNORECASE))
