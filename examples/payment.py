"""A prize is paid exactly once, although its first transaction is dropped and its second is slow.

The Guardian only says how to pay and how to look. The library decides when to do which.
"""

import failure_policy as fp


class Chain:
    """Stands in for a node. A transaction waits for two blocks, and the first one is dropped."""

    def __init__(self) -> None:
        self.block, self.sent_at = 0, []

    def send(self) -> None:
        self.sent_at.append(self.block)
        print(f"  transaction {len(self.sent_at)} sent")

    def status(self) -> str:
        if not self.sent_at:
            return "never sent"
        if self.block < self.sent_at[-1] + 2:
            return "waiting"
        return "dropped" if len(self.sent_at) == 1 else "mined"


chain = Chain()


def pay(decision: fp.Decision) -> fp.Pending:
    chain.send()
    return fp.Pending()


def was_paid() -> bool | None:
    """False only when the transaction can no longer be mined."""
    return {"mined": True, "never sent": False, "dropped": False, "waiting": None}[chain.status()]


def award(bounty: fp.Subject) -> None:
    bounty.run_item("sub-1", fp.Passed, check=lambda: None, limit=1)
    print(f"  verdict: {bounty.verdict(pay, confirm=was_paid).action}")


store = fp.open_store("memory://")
for chain.block in range(6):
    print(f"cycle {chain.block}")
    cycle = fp.Cycle(store, f"cycle-{chain.block}")
    cycle.work("bounty-7", award, items=["sub-1"])
    cycle.send_reports(lambda report: print(report.operator()))
    print(f"  exit {cycle.finish().exit_status}")
