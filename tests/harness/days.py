"""Days that pass with the bot running."""

WEEK = {"keep": "7d"}


async def pass_days(world, days):
    await world.settle()
    for _ in range(days):
        world.clock.skipped += 86400
        world.clock.notice_jump()
        await world.daemon.retention.prune()
    await world.settle()


def count(world, table, where="true"):
    db = world.daemon.bot.engine.store.db
    return db.execute(f"SELECT count(*) FROM {table} WHERE {where}").fetchone()[0]


async def listed(world):
    return [thread["handle"] for thread in (await world.ask("status"))["threads"]]
