"""Decides where faults hit. Each is drawn at the place where it acts, so only hits are counted."""

from collections import Counter

# The chance of each fault, each time that the bot comes to its place.
CHANCES = {
    "kill at an await": 0.0006,
    "kill before a commit": 0.003,
    "kill after a commit": 0.003,
    "kill before a send": 0.08,
    "kill after a send": 0.08,
    "kill before a post": 0.015,
    "kill after a post": 0.015,
    "kill before a command is acknowledged": 0.04,
    "kill before a promotion": 0.2,
    "kill after a promotion": 0.3,
    "full disk": 0.003,
    "chat refuses": 0.02,
    "chat 429": 0.02,
    "chat 5xx": 0.03,
    "chat stores, then 5xx": 0.04,
    "chat is slow": 0.02,
    "chat stores after the bot has given up": 0.02,
    "chat outage": 0.005,
    "command comes late, out of order": 0.1,
    "command is redelivered": 0.15,
    "source is cut": 0.02,
    "events come late": 0.03,
    "event is repeated": 0.02,
    "events are missed": 0.02,
    "a look overtakes events": 0.02,
    "send is refused": 0.1,
    "send is lost": 0.1,
    "send arrives unanswered": 0.1,
    "send is slow": 0.1,
    # These have their place once a minute.
    "stop and start": 0.05,
    "sleep": 0.05,
    "clock is set back": 0.05,
    "clock is set forward": 0.05,
    "model outage": 0.03,
    "restore": 0.05,
    "restore with the state lost": 0.03,
}


class Faults:
    def __init__(self, night, kinds):
        """Each night leaves some kinds out and favours others, which reaches rarer states."""
        self._night, self._random = night, night.random
        pace, self._chances = self._random.choice((1, 2, 4)), {}
        for kind, chance in CHANCES.items():
            weight = pace * self._random.choice((0, 0, 1, 1, 1, 3))
            self._chances[kind] = min(0.6, chance * (10 * (kind in kinds) if kinds else weight))
        if night.is_crowded:
            self._chances["model outage"] = 0.5
        self._until = {}
        self.on, self.hit = False, Counter()

    def hits(self, kind, where=""):
        if not (self.on and self._random.random() < self._chances[kind]):
            return False
        self.hit[kind] += 1
        self._night.note("FAULT", kind, where)
        return True

    def lasts(self, kind, where=""):
        """For a fault that goes on for a while, and is counted once."""
        now = self._night.elapsed()
        if now >= self._until.get((kind, where), 0) and self.hits(kind, where):
            self._until[kind, where] = now + self._random.choice((0, 0.3, 3, 30, 200))
            return True
        return now < self._until.get((kind, where), 0)
