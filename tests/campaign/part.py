"""What the campaign is made of."""


class Part:
    """A source or a feature: what it sets up, the episodes that use it, and the faults it adds."""

    episodes = ()  # each plays one thread, on the scene that `scene` makes for it
    on_codex = True  # whether its threads run on the machine's daemon
    released = False  # whether the release that an upgrade begins from can play them

    def __init__(self, stage):
        self.stage, self.machine = stage, stage.main

    async def open(self, stack):
        """Before the bot starts. It may add to its machine's `rules`, `settings` and `env`."""

    async def begin(self):
        """Once the bot runs."""

    def scene(self, rng, name, episode):
        raise NotImplementedError

    def faults(self, rng):
        """By name. They strike one at a time, and each returns whether it hit."""
        return {}

    async def come_to_rest(self):
        """After the last episode."""
