"""Why a job is as it is. An ad keeps the reasons for earlier events too, which no longer hold."""

from dataclasses import dataclass

from condorscope.model.ads.columns import AdColumns, Column, when
from condorscope.model.vocabulary import HOLD_REASONS, UNKNOWN

REASON_ATTRIBUTES = (
    *("LastJobStatus", "HoldReason", "HoldReasonCode", "LastHoldReason", "LastHoldReasonCode"),
    *("RemoveReason", "ReleaseReason", "VacateReason"),
)
_RUNNING, _HELD = 2, 5


@dataclass(frozen=True)
class Reasons:
    """Columns of the reason for each job's present state, and of its hold."""

    latest: Column
    # Of the hold that a job is in, or was in when it was removed: its code's name, and its text.
    hold_name: Column
    hold_message: Column


def reasons(ads: AdColumns, status: Column, completed: Column) -> Reasons:
    """Picks from each ad the reasons that apply to the job's present status."""
    before = ads.number("LastJobStatus")
    held, idle = status.equals("held"), status.equals("idle")
    removed = status.equals("removed") & ~completed
    ended_held = removed & before.equals(_HELD).otherwise(True)
    code = ads.number("HoldReasonCode").otherwise(ads.number("LastHoldReasonCode"))
    message = ads.text("HoldReason").otherwise(ads.text("LastHoldReason").where(~held))
    return Reasons(
        latest=message.where(held).otherwise(
            ads.text("RemoveReason").where(removed),
            ads.text("ReleaseReason").where(idle & before.equals(_HELD)),
            ads.text("VacateReason").where(idle & before.equals(_RUNNING)),
        ),
        hold_name=when(
            held,
            ads.number("HoldReasonCode").named(HOLD_REASONS).otherwise(UNKNOWN),
            code.named(HOLD_REASONS).where(ended_held),
        ),
        hold_message=message.where(held | ended_held),
    )
