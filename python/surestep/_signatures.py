"""Gives a function the keywords that the library declares, so that no default and no help is repeated."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from . import _native

Function = TypeVar("Function", bound=Callable[..., Any])

_HELP_WIDTH = 116


def declared(command: str, headings: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """The keywords of `command`, or those under some `headings` of its help."""
    return [keyword for keyword in _native.keywords(command) if headings is None or keyword["heading"] in headings]


def _default(typed: str | None) -> Any:
    """A default as Python would write it."""
    if typed is None or typed == "false":
        return None if typed is None else False
    for kind in (int, float):
        try:
            return kind(typed)
        except ValueError:
            pass
    return typed


def with_keywords_of(command: str, headings: Iterable[str] | None = None) -> Callable[[Function], Function]:
    """Lets `**keywords` stand for those of `command`: in the signature, in the docstring, and in a TypeError."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [it for it in signature.parameters.values() if it.kind is not it.VAR_KEYWORD]
        keywords = [keyword for keyword in declared(command, headings) if keyword["name"] not in signature.parameters]
        added = [
            inspect.Parameter(keyword["name"], inspect.Parameter.KEYWORD_ONLY, default=_default(keyword["default"]))
            for keyword in keywords
        ]
        signature = signature.replace(parameters=[*own, *added])

        @functools.wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            for name in given.keys() - signature.parameters.keys():
                raise TypeError(f"{function.__qualname__}() got an unexpected keyword argument {name!r}")
            return function(*arguments, **given)

        lines = [f"{keyword['name']}: {keyword['help']}." for keyword in keywords]
        listed = [textwrap.fill(line, _HELP_WIDTH, initial_indent="  ", subsequent_indent="    ") for line in lines]
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keywords:", *listed])
        cast(Any, checked).__signature__ = signature
        return cast(Function, checked)

    return decorate
