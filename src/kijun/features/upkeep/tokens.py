"""Give each person their own way into the web app, and take it away again."""

from collections.abc import Iterator
from datetime import datetime

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.render.blocks import Badge, Block, Headline, Next, Table, Text
from kijun.render.figures import count
from kijun.render.report import Part, Report
from kijun.store.tokens import Role, Tokens

LONGEST_NAME = 80


class Issued(Report):
    person: str
    role: Role
    token: str
    link: str

    def blocks(self) -> Iterator[Block]:
        yield Headline(f"This link lets {self.person} in as {self.role}. It is shown only once.")
        yield Text(self.link)
        yield Next("Send it to them privately, and run `kijun serve`.")


class PersonAccess(Part):
    role: Role
    created: datetime
    revoked: bool


class TokenList(Report):
    people: dict[str, PersonAccess]

    def blocks(self) -> Iterator[Block]:
        valid = sum(not access.revoked for access in self.people.values())
        yield Headline(f"{count(valid, 'person has', 'people have')} a token.")
        rows = [
            (name, a.role, str(a.created.date()), Badge("revoked") if a.revoked else "valid")
            for name, a in self.people.items()
        ]
        yield Table(["Person", "Role", "Since", "Token"], rows)
        yield Next("`kijun token add NAME` gives someone a link of their own.")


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
        raise KijunError(f"{person!r} has no token.", "`kijun token list` shows who has one.")
    return list_tokens(workspace)


def checked_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise KijunError(
            f"{typed[:LONGEST_NAME]!r} cannot be a person's name.",
            f"Use 1 to {LONGEST_NAME} printable characters.",
        )
    return name
