"""The one function that decides whether a volume or collection is public, and its inputs.

Events are ordered by database revision, which is monotonic across machines. The state is stored as
JSON: add fields only with a default, and rename none.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Restriction = Literal["private_source", "authentication"]
"""A local file or a non-public IP address; or a server that requires authentication."""

PrivacyReason = Literal["choice", "withdrawn", Restriction, "no_public_volume"]


class VisibilityChoice(Struct, frozen=True):
    """A user's explicit choice. That of an ingest dates from its submission, not from a retry."""

    public: bool
    revision: int


class Withdrawal(Struct, frozen=True):
    """The first of the consecutive requests that the source has refused."""

    status: int
    time: datetime
    revision: int


class VisibilityState(Struct, frozen=True, omit_defaults=True):
    choice: VisibilityChoice | None = None
    restrictions: dict[Restriction, int] = {}
    """The revision at which each was detected."""
    withdrawal: Withdrawal | None = None
    follows_volumes: bool = False
    """Whether this is a collection that an ingest created and that no user has published."""

    def apply_choice(self, choice: VisibilityChoice | None) -> VisibilityState:
        """Keep the later of `choice` and the stored choice."""
        if choice is None or (self.choice and self.choice.revision > choice.revision):
            return self
        return replace(self, choice=choice)

    def includes_restrictions(self, restrictions: Iterable[Restriction]) -> bool:
        """Return whether `decide_visibility` has considered all of an image's `restrictions`."""
        return all(restriction in self.restrictions for restriction in restrictions)

    def add_restrictions(
        self, restrictions: Iterable[Restriction], revision: int, choice: VisibilityChoice | None
    ) -> VisibilityState:
        """Record the `restrictions` that an ingest with `choice` detected at `revision`.

        An ingest's choice to publish also covers the restrictions that it is the first to detect.
        """
        detected = dict.fromkeys(
            restrictions, choice.revision if choice and choice.public else revision
        )
        return replace(self, restrictions=detected | self.restrictions)


def decide_visibility(state: VisibilityState, has_public_volume: bool) -> PrivacyReason | None:
    """Return why the resource is private, or `None` if it is public.

    A choice to publish overrides only the restrictions and the withdrawal that preceded it.
    `has_public_volume` matters only if `state.follows_volumes`.
    """
    if state.choice and not state.choice.public:
        return "choice"
    published_revision = state.choice.revision if state.choice else -1
    if state.withdrawal and state.withdrawal.revision > published_revision:
        return "withdrawn"
    for restriction, revision in sorted(state.restrictions.items()):
        if revision > published_revision:
            return restriction
    return "no_public_volume" if state.follows_volumes and not has_public_volume else None


def describe_privacy(reason: PrivacyReason | None, state: VisibilityState) -> str | None:
    """Return `reason` as a sentence for signed-in users."""
    if reason == "withdrawn" and state.withdrawal:
        return (
            f"Its source has returned HTTP {state.withdrawal.status} since "
            f"{state.withdrawal.time:%Y-%m-%d}. Nothing was deleted, and its previous visibility "
            "is restored when the source returns."
        )
    return _DESCRIPTIONS.get(reason)


_DESCRIPTIONS: dict[PrivacyReason | None, str] = {
    "choice": "An administrator made it private.",
    "private_source": "It came from a file, or from a host that is not known to be public.",
    "authentication": "Its library requires authentication.",
    "no_public_volume": "It contains no public volume.",
}
