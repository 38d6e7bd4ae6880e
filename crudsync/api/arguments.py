"""Checks what a caller passes to a public function, before that function does anything."""

import inspect
from collections.abc import Callable
from functools import wraps

from crudsync.errors import InputError
from crudsync.options import checked_argument, unknown_option


def public[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Makes a wrong call an `InputError`. Each parameter is checked by its name.

    `source` and `**options` are left to `find_files` and `checked`. None stands for a default.
    """
    signature = inspect.signature(function)
    parameters = signature.parameters
    takes_options = any(each.kind is each.VAR_KEYWORD for each in parameters.values())

    @wraps(function)
    def checking(*arguments: P.args, **keywords: P.kwargs) -> T:
        for name in keywords:
            if name not in parameters and not takes_options:
                raise unknown_option(name, parameters)
        try:
            call = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise InputError(
                f"{function.__name__} was called wrongly: {error}.",
                f"Call it as {function.__name__}{_without_types(signature)}.",
            ) from None
        for name, value in list(call.arguments.items()):
            if value is None and parameters[name].default is not inspect.Parameter.empty:
                call.arguments[name] = parameters[name].default
            else:
                call.arguments[name] = checked_argument(name, value)
        return function(*call.args, **call.kwargs)

    return checking


def _without_types(signature: inspect.Signature) -> inspect.Signature:
    return inspect.Signature(
        [inspect.Parameter(each.name, each.kind) for each in signature.parameters.values()]
    )
