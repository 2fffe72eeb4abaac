"""Simulated stories of people who move and carry objects (Weston et al. 2014, section 5.2)."""

import random

from memchat.research.datasets.conversations import Conversation, LabeledQuestion

PEOPLE = (
    "Ada Amir Bea Carlos Chen Dara Eli Emma Farah Gus Hana Ivan Jo Kofi Lena Luca Mary Mei Nadia "
    "Noah Omar Priya Quinn Rosa Sam Tariq Uma Vera Wes Yuki Zara John"
).split()
PLACES = (
    "attic balcony barn basement bedroom cafe cellar garage garden gym harbour kitchen library "
    "lobby market museum office orchard pantry porch shed station studio workshop"
).split()
THINGS = (
    "basket book camera candle charger hammer jacket kettle key ladder lamp laptop map milk "
    "notebook parcel scarf ticket torch umbrella violin wallet"
).split()

_MOVE_VERBS = ["went to", "walked to", "moved to", "hurried to", "is in", "went back to"]
_TAKE_VERBS = ["picked up", "took", "got", "grabbed"]
_DROP_VERBS = ["dropped", "put down", "left"]
_QUESTION_TEMPLATES = ["Where is {}?", "where is {}", "Where is {} now?", "Where's {}?"]


def simulate_stories(story_count: int, rng: random.Random) -> list[Conversation]:
    return [_StorySimulator(f"story {index}", rng).generate_story() for index in range(story_count)]


class _StorySimulator:
    def __init__(self, name: str, rng: random.Random) -> None:
        self._rng = rng
        self._story = Conversation(name)
        self._people, self._places = rng.sample(PEOPLE, 3), rng.sample(PLACES, 5)
        self._things = [f"the {thing}" for thing in rng.sample(THINGS, 2)]
        self._locations: dict[str, tuple[str, tuple[int, ...]]] = {}  # a place, and its supports
        self._carriers: dict[str, tuple[str, int]] = {}

    def generate_story(self) -> Conversation:
        for _ in range(self._rng.randint(2, 14)):
            self._simulate_action(self._rng.choice(self._people), self._rng.choice(self._things))
            if self._rng.random() < 0.5:
                self._add_question()
        return self._story

    def _simulate_action(self, person: str, thing: str) -> None:
        rng = self._rng
        carrier, _ = self._carriers.get(thing, (None, 0))
        place, supports = self._locations.get(person, (None, ()))
        is_reachable = place and self._locations.get(thing, (place,))[0] == place
        if place and carrier == person and rng.random() < 0.3:
            statement_index = self._add_statement(person, rng.choice(_DROP_VERBS), thing)
            self._locations[thing] = (place, (statement_index, *supports))
            del self._carriers[thing]
        elif carrier is None and is_reachable and rng.random() < 0.6:
            self._carriers[thing] = (
                person,
                self._add_statement(person, rng.choice(_TAKE_VERBS), thing),
            )
        else:
            place = rng.choice(self._places)
            statement_index = self._add_statement(person, rng.choice(_MOVE_VERBS), f"the {place}")
            self._locations[person] = (place, (statement_index,))
        for carried, (holder, pickup_index) in self._carriers.items():
            place, supports = self._locations[holder]
            self._locations[carried] = (place, (pickup_index, *supports))

    def _add_statement(self, *words: str) -> int:
        return self._story.add_undated_message(" ".join(words) + self._rng.choice([".", ".", ""]))

    def _add_question(self) -> None:
        is_answerable = self._rng.random() < 0.8
        subject = self._rng.choice(
            [*self._locations] if is_answerable else self._people + self._things
        )
        place, supports = self._locations.get(subject, (None, ()))
        self._story.questions.append(
            LabeledQuestion(
                "fact" if place else "unknown",
                phrasings=(self._rng.choice(_QUESTION_TEMPLATES).format(subject),),
                answer=(place,) if place else (),
                supports=supports,
                position=len(self._story.messages),
            )
        )
