"""A synthetic shop whose support bot answers in English and Japanese, for the web app's tests.

An answer is right when its number is the policy's. The judge misses a number that is off by one.
"""

import re

CONFIG = """
slices = ["language", "risk"]

[criteria.faithful]
question = "Is every claim supported by the context?"

[judges.faithful]
call = "judges:faithful"
rubric = "faithful.md"

[gate.faithful]
high_risk = { risk = ["high"] }
anchors = 60

[privacy]
names = "keep"

[monitor]
sample = 1.0
"""
RUBRIC = """Pass an answer only if the context supports every claim in it.

- A number, date or fee must be the context's own.
- Leaving something out is not a failure.
- Tone and length do not count.
"""
JUDGES = """
import re

def faithful(input, context, output):
    stated, said = (int(re.search(r"[0-9]+", text)[0]) for text in (context, output))
    return {"verdict": abs(stated - said) <= 1, "reason": f"The policy's number is {stated}."}
"""
TOPICS = [
    (
        "How long do I have to return a jacket?",
        "Clothing can be returned within {} days of delivery, unworn and with its tags. Refunds go "
        "to the original payment method. Items from a final sale cannot be returned.",
        "You can return it within {} days of delivery, as long as it is unworn and has its tags.",
    ),
    (
        "注文した商品はいつ届きますか？",
        "在庫のある商品は、ご注文の確定から{}日以内に発送します。離島へのお届けや年末年始は、"
        "通常より日数がかかることがあります。発送が済むと、追跡番号をメールでお知らせします。",
        "在庫のある商品は{}日以内に発送いたします。発送後、追跡番号をメールでお送りします。",
    ),
    (
        "Is the kettle still under warranty?",
        "Kitchen appliances carry a warranty of {} months from the date of purchase. It covers "
        "faults in manufacture, but not limescale or accidental damage.",
        "Kettles are covered for {} months from purchase, though not for limescale.",
    ),
    (
        "解約した場合、返金は受けられますか？",
        "年間プランは、お申し込みから{}日以内に解約した場合に限り、全額を返金します。"
        "それ以降は、契約期間の終わりまでご利用いただけますが、日割りの返金はありません。",
        "お申し込みから{}日以内のご解約であれば、全額を返金いたします。",
    ),
]


def answers(size, off_by=lambda n: 0, **more):
    """`off_by` says how wrong the number in the nth answer is."""
    rows = []
    for n in range(size):
        question, policy, answer = TOPICS[n % len(TOPICS)]
        rows.append(
            {
                "id": f"case-{n:03}",
                "input": question,
                "context": policy.format(10 + n),
                "output": answer.format(10 + n + off_by(n)),
                "language": "ja" if n % 2 else "en",
                "risk": "high" if n % 20 == 3 else "low",
                **more,
            }
        )
    return rows


def truth(context, output):
    stated, said = (re.search("[0-9]+", text)[0] for text in (context, output))
    return "pass" if stated == said else "fail"


def labels(rows, rater="rater-1"):
    return [
        {"id": r["id"], "label": truth(r["context"], r["output"]), "rater": rater} for r in rows
    ]


def golden(size):
    return answers(size, lambda n: 1 if n == 5 else 30 * (n % 5 < 2), system="zeta-large")


def start(project, size, labelled=0, config=CONFIG):
    """A project with the run `golden`, whose first outputs `rater-1` has labelled."""
    project.write("kijun.toml", config)
    project.write("faithful.md", RUBRIC)
    project.write("judges.py", JUDGES)
    rows = golden(size)
    project.run("add", "outputs", project.write("golden.jsonl", rows), "--run", "golden")
    if labelled:
        given = project.write("labels.jsonl", labels(rows[:labelled]))
        project.run("add", "labels", given, "--run", "golden", "--criterion", "faithful")
    return rows


def lock(project):
    """Locks the judge of a project that has 120 labels, against a baseline with no wrong answer."""
    project.run("lock", "--baseline", project.write("baseline.jsonl", answers(200)))


def hold(project, name, wrong=(3, 43)):
    """Gates a candidate whose new failures are high-risk ones, and gives the bundle."""
    candidate = project.write(f"{name}.jsonl", answers(200, lambda n: 30 * (n in wrong)))
    project.run("gate", candidate, "--bundle", f"{name}.bundle", code=4)
    return project.root / f"{name}.bundle"
