class Rolls:
    def record(self, *args) -> None: ...


class RollCall:
    def __init__(self, *args) -> None: ...

    async def absentees(self, *args) -> list:
        return []
