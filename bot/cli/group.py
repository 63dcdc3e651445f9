"""The Click classes behind the help, the usage errors and the completion of every command."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import Any

import click
from click.shell_completion import CompletionItem, ShellComplete

from ...supervisor.model.enums import ErrorCode, Reason
from ...supervisor.model.verbs import Arg, Effect, Type, Verb
from ..setup.output import say, show, show_reply
from .arguments import Options, options_of

LONGEST_USAGE = 72  # in a list of commands
FILE = click.Path(readable=False)  # each command says in its own words what it cannot read
JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.")
IGNORED_JSON = click.Option(["--json"], is_flag=True, hidden=True, expose_value=False)


class Section(StrEnum):
    SETUP = "Setting up and running"
    FLEET = "Many machines"
    PEERS = "Other agents"
    LOOKING = "Looking"
    WRITING = "Writing to an agent, through the gates"
    CONTROL = "Controlling the bot"


def _did_you_mean(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f"Did you mean {guess!r}?" for guess in get_close_matches(word, known, n=1))


class Choice(click.Choice[str]):
    """A choice that suggests the nearest word, as Click does for commands and options."""

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "|".join(self.choices) if param.required else f"[{'|'.join(self.choices)}]"

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        message = super().get_invalid_choice_message(value, ctx)
        return f"{message} {_did_you_mean(value, self.choices)}".strip()


def _inherit_config(ctx: click.Context, _: click.Parameter, path: str | None) -> str | None:
    if path == "":
        ctx.fail("--config needs a file, as in --config ~/threadwarden.toml")
    ctx.obj = path or ctx.obj  # Click hands this down to each subcommand
    return ctx.obj


CONFIG = click.Option(
    ["--config"],
    type=FILE,
    metavar="FILE",
    callback=_inherit_config,
    help="The default is $THREADWARDEN_CONFIG, else config.toml in your config folder.",
)


class Command(click.Command):
    """A command that takes `--config`, and names its own options in its usage line."""

    def __init__(self, *args: Any, section: Section | None = None, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.section, self.short_help = section, (self.help or "").partition("\n")[0].rstrip(".")
        self.params.append(CONFIG)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        pieces = [piece for param in self.params for piece in param.get_usage_pieces(ctx)]
        for param in self.params:
            if isinstance(param, click.Option) and not (param.hidden or param in (CONFIG, JSON)):
                piece = f"{param.opts[0]} {param.metavar or ''}".strip()
                pieces.append(piece if param.required else f"[{piece}]{'...' * param.multiple}")
        return pieces

    def usages(self, path: str = "") -> Iterator[tuple[str, str]]:
        """Yield the usage and the summary of this command, or of each one under it."""
        pieces = self.collect_usage_pieces(click.Context(self))
        if len(" ".join(pieces)) > LONGEST_USAGE:  # its own help has the rest
            pieces = [*(piece for piece in pieces if not piece.startswith("[-")), "[OPTIONS]"]
        yield " ".join([f"{path}{self.name}", *pieces]), self.short_help or ""


class VerbCommand(Command):
    """Describes a verb for help and completion. It never runs: the daemon parses the words."""

    def __init__(self, verb: Verb) -> None:
        self.verb, self.subverbs = verb, [each for each in Verb if each.startswith(f"{verb} ")]
        options = options_of(verb)
        params: list[click.Parameter] = [
            click.Argument([arg.name], shell_complete=self._complete(arg))
            for arg in verb.spec.args
            if f"--{arg.name}" not in options
        ]
        for name, value in options.items():
            kind = {"": click.BOOL, "FILE": FILE}.get(value, click.STRING)
            params.append(click.Option([name], type=kind, is_flag=not value, metavar=value or None))
        sections = {Effect.READS: Section.LOOKING, Effect.WRITES: Section.WRITING}
        section = sections.get(verb.spec.effect, Section.CONTROL)
        section = Section.FLEET if verb is Verb.NODES else section
        super().__init__(verb.value, params=[*params, JSON], help=f"{verb.help}.", section=section)

    def invoke(self, ctx: click.Context) -> None:
        ctx.fail("Nothing was sent. Begin with the verb.")

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return self.verb.usage(local=True).split()[len(self.verb.split()) :]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for verb in self.subverbs:
            formatter.write_paragraph()
            formatter.write_text(f"{verb.usage(local=True)}: {verb.help}.")
        for line in say("help.legend", p="", local=True, reasons=list(Reason)).splitlines():
            if line.split()[0].rstrip(":") in self.verb.usage(local=True):
                formatter.write_paragraph()
                formatter.write_text(line)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        items = [CompletionItem(each.split()[1], help=each.help) for each in self.subverbs]
        fitting = [item for item in items if item.value.startswith(incomplete)]
        return fitting + super().shell_complete(ctx, incomplete)

    def words_for(self, arg: Arg) -> list[str]:
        choices = Reason if arg.type is Type.REASON else arg.choices
        words = [choice.split()[0] for choice in choices]
        return [*words, "setup"] if self.verb is Verb.NODES else words

    def _complete(self, arg: Arg) -> Any:
        def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
            is_thread = arg.type is Type.THREAD
            found = _threads(ctx.obj) if is_thread else dict.fromkeys(self.words_for(arg))
            return [CompletionItem(w, help=found[w]) for w in found if w.startswith(typed)]

        return complete


def _threads(config: str | None) -> dict[str, str]:
    """Read the stored status, which the daemon keeps current: Tab must not wait for a host."""
    from ...templates.untrusted import label
    from .client import find_state_dir, stored_status

    with suppress(Exception):  # whatever is wrong, the command itself will name it
        threads = stored_status(find_state_dir(config)[0])["data"]["threads"]
        return {t["handle"]: label(f"{t['state']} {t['title'] or ''}") for t in threads}
    return {}


class Group(Command, click.Group):
    command_class = Command
    commands: dict[str, Command]  # pyright: ignore[reportIncompatibleVariableOverride]

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["COMMAND ..."]

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in self.commands if " " not in name]

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """A name may have two words, where the first is a command of its own: `nodes setup`."""
        if (name := " ".join(args[:2]).lower()) in self.commands:
            return name, self.commands[name], args[2:]
        name, command, rest = super().resolve_command(ctx, args)
        return name, command or click.Command(name), rest  # nothing completes an unknown command

    def usages(self, path: str = "") -> Iterator[tuple[str, str]]:
        for command in self.commands.values():
            yield from command.usages(f"{path}{self.name} ")


class Root(Group):
    """Every verb of the table, and the programs that `programs.py` adds."""

    group_class = Group

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in Section:
            commands = [command for command in self.commands.values() if command.section is section]
            with formatter.section(section):
                formatter.write_dl([row for c in commands for row in c.usages()], col_max=24)

    def programs(self) -> list[tuple[str, str]]:
        """Return the usage and the summary of each command that is no verb."""
        programs = (c for c in self.commands.values() if c.section and c.name not in set(Verb))
        return [row for program in programs for row in program.usages()]

    def run(self, words: list[str], options: Options) -> int:
        """Stands in for Click's `main`, which has other exit codes for Ctrl-C and a closed pipe."""
        first = [f"--config={options['--config']}"] if "--config" in options else []
        first += ["--version"] if "--version" in options else []
        # The switch goes before the command's own options, so that it is never taken for a value.
        at = next((at for at, word in enumerate(words) if word.startswith("-")), len(words))
        switch = ["--json"] if "--json" in options else []
        last = ["--help"] if "--help" in options else [*switch, *words[at:]]
        try:
            with self.make_context(self.name, [*first, *words[:at], *last]) as ctx:
                return self.invoke(ctx) or 0
        except click.exceptions.Exit as done:
            return done.exit_code
        except click.UsageError as error:
            return self._refuse(error, words, options)

    def _refuse(self, error: click.UsageError, words: list[str], options: Options) -> int:
        from ...templates.untrusted import safe
        from .client import refusal, request

        message = safe(error.format_message())  # it quotes what was typed, which may be a token
        show(f"{error.ctx.get_usage()}\n{message}" if error.ctx else message, is_error=True)
        if "--json" not in options:
            return 2
        if words and words[0].lower() not in self.commands:  # the grammar has this envelope
            return show_reply(request(words, options.get("--config")), as_json=True)
        return show_reply(refusal(ErrorCode.INVALID_ARGUMENT, message, 2), as_json=True)

    def suggest(self, verb: Verb, words: list[str]) -> None:
        """Name the option or the choice that a word of a malformed verb comes close to."""
        command = VerbCommand(verb)
        flags = [*options_of(verb), "--config", "--json", "--help"]
        choices = [word for arg in verb.spec.args for word in command.words_for(arg)]
        if verb.takes(Type.ANSWER) or set(choices) & {word.lower() for word in words}:
            choices = []  # then the other words are free text
        for word in words[: words.index("--") if "--" in words else None]:
            name, known = word.lower().partition("=")[0], flags if word[:1] == "-" else choices
            if name not in known and (question := _did_you_mean(name[:40], known)):
                show(question, is_error=True)
                break

    def complete(self, typed: list[str], current: str) -> dict[str, str] | None:
        """Return each word that fits at the cursor, with its meaning, or None where a file goes."""
        import shlex

        words = []
        for word in typed:
            with suppress(ValueError):  # the shell has left its quotes on
                word = " ".join(shlex.split(word))
            words += [word] if word != "=" else []  # bash splits `--config=FILE` in three
        items = ShellComplete(self, {}, self.name or "", "").get_completions(words, current)
        if any(item.type == "file" for item in items):
            return None
        return {item.value: item.help or "" for item in items}
