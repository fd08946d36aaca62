"""Give each person their own way into the web app, and take it away again."""

from collections.abc import Iterator
from datetime import datetime

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.i18n import tr, trc, trn
from kijun.render.blocks import Badge, Block, Headline, Next, Table, Text
from kijun.render.report import Part, Report
from kijun.store.tokens import Role, Tokens

LONGEST_NAME = 80
_ROLES = {
    "rater": trc("role", "rater"),
    "viewer": trc("role", "viewer"),
    "admin": trc("role", "admin"),
}


class Issued(Report):
    """The report of `token add`."""

    person: str
    role: Role
    token: str
    link: str

    def blocks(self) -> Iterator[Block]:
        yield Headline(
            tr(
                "This link lets {person} in as {role}. It is shown only once.",
                person=self.person,
                role=_ROLES[self.role],
            )
        )
        yield Text(self.link)
        yield Next(tr("Send it to them privately, and run `kijun serve`."))


class PersonAccess(Part):
    role: Role
    created: datetime
    revoked: bool


class TokenList(Report):
    """The report of `token list` and `token revoke`."""

    people: dict[str, PersonAccess]

    def blocks(self) -> Iterator[Block]:
        valid = sum(not access.revoked for access in self.people.values())
        yield Headline(trn("{n:,} person has a token.", "{n:,} people have a token.", valid))
        revoked, active = Badge(trc("token", "revoked")), trc("token", "valid")
        rows = [
            (name, _ROLES[a.role], str(a.created.date()), revoked if a.revoked else active)
            for name, a in self.people.items()
        ]
        yield Table([trc("token", "Person"), tr("Role"), trc("token", "Since"), tr("Token")], rows)
        yield Next(tr("`kijun token add NAME` gives someone a link of their own."))


def add_token(
    workspace: Workspace, person: str, role: Role = "rater", url: str = "http://127.0.0.1:8765"
) -> Issued:
    """A link for `person`, under whose name their labels are stored. It replaces their last."""
    name = checked_name(person)
    token = Tokens(workspace.store.database).issue(name, role)
    return Issued(person=name, role=role, token=token, link=f"{url.rstrip('/')}/?token={token}")


def list_tokens(workspace: Workspace) -> TokenList:
    """Who has a token, and in which role."""
    holders = Tokens(workspace.store.database).holders()
    people = {
        h.person: PersonAccess(role=h.role, created=h.created, revoked=h.revoked) for h in holders
    }
    return TokenList(people=people)


def revoke_token(workspace: Workspace, person: str) -> TokenList:
    """End the access of `person` at once. Their labels stay."""
    if not Tokens(workspace.store.database).revoke(checked_name(person)):
        raise KijunError(
            tr("{person!r} has no token.", person=person),
            tr("`kijun token list` shows who has one."),
        )
    return list_tokens(workspace)


def checked_name(typed: str) -> str:
    """A person's name with its spaces tidied. One that is empty or too long is refused."""
    name = " ".join(typed.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise KijunError(
            tr("{name!r} cannot be a person's name.", name=typed[:LONGEST_NAME]),
            tr("Use 1 to {most} printable characters.", most=LONGEST_NAME),
        )
    return name
