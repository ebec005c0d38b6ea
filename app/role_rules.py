"""Map the claims of a signed-in user to a name and, by `RUBRICATOR_OIDC_ROLES`, to a role."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

UserRole = Literal["admin", "editor", "reader"]
"""In descending order of privilege."""

type RoleRules = tuple[tuple[UserRole, str], ...]
"""Each is a role and a condition: `CLAIM:VALUE`, or `*` for every user."""

_MAX_NAME_LENGTH = 80


def parse_role_rules(text: str) -> RoleRules:
    """Parse `ROLE=CONDITION;...`. Values such as LDAP names may contain `=`, `:` and commas."""
    rules: list[tuple[Any, str]] = []
    for rule in filter(str.strip, text.split(";")):
        role, _, condition = (part.strip() for part in rule.partition("="))
        claim, _, value = condition.partition(":")
        if role not in get_args(UserRole) or not (condition == "*" or (claim and value)):
            raise ValueError(
                f"expected ROLE=CLAIM:VALUE with a role of admin, editor or reader, not {rule!r}"
            )
        rules.append((role, condition))
    return tuple(rules)


def select_role(rules: RoleRules, claims: Mapping[str, Any]) -> UserRole | None:
    """Return the most privileged role whose condition `claims` meet."""
    if claims.get("email_verified") not in (True, "true"):  # Anyone could have entered it.
        claims = {name: value for name, value in claims.items() if name != "email"}
    conditions = {"*", *_iterate_conditions("", claims)}
    roles = (role for role, condition in rules if condition in conditions)
    return min(roles, key=get_args(UserRole).index, default=None)


def get_user_name(claims: Mapping[str, Any]) -> str:
    """Return the name that is published as the author of the user's changes."""
    name = next(filter(None, map(claims.get, ("name", "preferred_username", "sub"))))
    return " ".join(str(name).split())[:_MAX_NAME_LENGTH]


def _iterate_conditions(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _iterate_conditions(f"{path}.{name}" if path else name, item)
    elif isinstance(value, list):
        for item in value:
            yield from _iterate_conditions(path, item)
    else:
        yield f"{path}:{str(value).lower() if isinstance(value, bool) else value}"
