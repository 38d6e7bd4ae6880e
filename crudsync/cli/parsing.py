"""What crudsync adds to typer's parsing: stricter checks, job files, and errors without secrets.

`ctx` is annotated as Any here because the class that typer passes is a private one.
"""

from collections import Counter
from difflib import get_close_matches
from typing import Any, get_type_hints, override

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from crudsync.cli.parameters import Text, Texts
from crudsync.errors import InputError

_MAY_BE_EMPTY = ("note", "null_word")


class Group(TyperGroup):
    """The `crudsync` command, whose first word picks one of the others."""

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Also takes `help`, and does not repeat an unknown first word, which may be a password."""
        if not args or args[0] == "help":
            args = [*args[1:2], "--help"]
        name = args[0]
        if name in self.commands:
            # Without a default for this --help, typer loads pydantic even for `apply --help`.
            ctx.default_map = {"help": False}
            return super().parse_args(ctx, args)
        if name in ("--version", *ctx.help_option_names):
            return super().parse_args(ctx, [name])
        nearest = get_close_matches(name.lower(), self.commands, n=1)
        if nearest:
            raise InputError(f"There is no command called {name}.", f"Did you mean {nearest[0]}?")
        raise InputError(f"The first word must be a command: {', '.join(self.commands)}.")

    @override
    def invoke(self, ctx: Any) -> BaseException | None:
        """Returns, for `run` to handle, the exceptions that typer would turn into an exit code."""
        try:
            super().invoke(ctx)
        except (KeyboardInterrupt, EOFError, BrokenPipeError) as error:
            return error
        return None

    @override
    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Typer's help, in the same style as the commands'."""
        _narrow_switches(self.get_params(ctx))
        super().format_help(ctx, formatter)


class Command(TyperCommand):
    """A command that refuses doubtful command lines, and takes options from a job file."""

    @override
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Leaves the command line's and the job's values in `ctx.params`, and tells the session."""
        try:
            typed = self._typed_values(ctx, args)
            if "help" in typed:
                return super().parse_args(ctx, args)
            self._fill_params(ctx, typed)
        except typer.TyperException as error:
            raise _usage_error(ctx, error) from None
        if "job" in typed:
            from crudsync.cli.job import add_job_options  # Most runs have no job file.

            add_job_options(ctx, typed)
        ctx.obj.configure(ctx.params, typed)
        return []

    @override
    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Typer's help, narrowed to fit 80 columns."""
        _narrow_switches(self.get_params(ctx))
        super().format_help(ctx, formatter)

    def _typed_values(self, ctx: Any, args: list[str]) -> dict[str, Any]:
        """What the command line itself gives, by name. Refuses mistakes that typer lets pass."""
        values, extra_arguments, order = self.make_parser(ctx).parse_args(list(args))
        if extra_arguments and "help" not in values:
            raise self._too_many_arguments(len(extra_arguments))
        flags = {"--help"}
        for command in ctx.parent.command.commands.values():
            flags.update(p.opts[0] for p in command.params if isinstance(p, TyperOption))
        for option, times in Counter(order).items():
            if not isinstance(option, TyperOption) or option.is_flag:
                continue
            # If the last one won, `--table a --table b` would silently drop a table.
            if times > 1 and not option.multiple:
                raise InputError(f"{option.opts[0]} was given twice.")
            # An unset shell variable must not turn `--note $N --dry-run` into a real run, nor
            # `--expect "$PLAN"` into an unguarded one.
            given = values[option.name] if option.multiple else [values[option.name]]
            if flags.intersection(given) or ("" in given and option.name not in _MAY_BE_EMPTY):
                wanted = str(option.metavar).removesuffix("...")
                raise InputError(f"{option.opts[0]} needs a value: {wanted}.")
        return {name: value for name, value in values.items() if value not in (None, ())}

    def _fill_params(self, ctx: Any, typed: dict[str, Any]) -> None:
        """Has typer convert only what is not text, as it takes 0.06 s to load pydantic for that."""
        types = get_type_hints(self.callback)
        for parameter in self.params:
            value, _ = parameter.consume_value(ctx, typed)
            if types[parameter.name] == Texts and value:
                ctx.params[parameter.name] = list(value)
            elif types[parameter.name] == Text or (value is None and not parameter.required):
                ctx.params[parameter.name] = value
            else:
                parameter.handle_parse_result(ctx, typed, [])

    def _too_many_arguments(self, extra: int) -> InputError:
        """Typer's own message would repeat them, and one may be part of an unquoted password."""
        names = [p.metavar for p in self.params if not isinstance(p, TyperOption)]
        allowed = f"one {names[0]}" if names else "no arguments"
        message = f"{self.name} takes {allowed}, and got {len(names) + extra}."
        return InputError(message, "Put a value that has spaces in quotes.")


def _usage_error(ctx: Any, error: typer.TyperException) -> InputError:
    """Typer's complaint about a command line, worded like crudsync's own."""
    hint = f"See {ctx.command_path} --help."
    if not isinstance(error, typer.BadParameter) or error.param is None:
        return InputError(error.format_message().rstrip(".") + ".", hint)
    if isinstance(error.param, TyperOption):
        # A parser such as `whole_number` gives the end of this sentence.
        return InputError(f"{error.param.opts[0]} {error.message}.")
    return InputError(f"{ctx.info_name} needs a {error.param.metavar}.", hint)


def _narrow_switches(parameters: list[Any]) -> None:
    """Hides each switch's --no- form and its <bool>, which would leave little room for its text."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.secondary_opts = []
            parameter.metavar = ""
