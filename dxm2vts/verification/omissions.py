"""Who was left out for a doubtful matte. Keyers may fail more often on some people, which would bias a result."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from dxm2vts.masks.doubt import Doubtful
from dxm2vts.reports.text import Rows, percent
from dxm2vts.verification.protocol import Picture, Protocol

_EVERYONE = "(everyone)"
_COUNTS = {
    "pictures": "Pictures",
    "pictures_left_out": "Left out",
    "people": "People",
    "people_affected": "Lost a picture",
    "people_left_out": "Lost all",
}


@dataclass(frozen=True)
class Omissions:
    pictures: list[dict]  # each one's "picture", "person", "groups" and "reason"
    groups: dict[str, dict[str, int]]  # the counts of each group, and of everyone

    @classmethod
    def between(cls, whole: Protocol, kept: Protocol, doubts: Mapping[Picture, Doubtful]) -> "Omissions":
        left = set(kept.pictures)
        gone = [picture for picture in whole.pictures if picture not in left]
        had, lost = (Counter(picture.person for picture in part) for part in (whole.pictures, gone))
        pictures = [
            {
                "picture": picture.name,
                "person": picture.person,
                "groups": [group for group, people in whole.groups.items() if picture.person in people],
                "reason": doubts[picture].verdict.reason
                if picture in doubts
                else "what it is compared with is doubtful",
            }
            for picture in gone
        ]
        groups = {}
        for group, people in {**whole.groups, _EVERYONE: had}.items():
            each = [(had[p], lost[p], 1, lost[p] > 0, lost[p] == had[p]) for p in people]
            groups[group] = dict(zip(_COUNTS, map(sum, zip(*each, strict=True)), strict=True))
        return cls(pictures, groups)

    def table(self) -> Rows:
        rows = [["", *_COUNTS.values(), "Pictures left out (%)"]]
        for group, own in self.groups.items():
            rows.append([group, *(f"{n:,}" for n in own.values()), percent(own["pictures_left_out"] / own["pictures"])])
        return rows

    def lines(self) -> list[str]:
        return [
            f"{each['picture']} ({', '.join([each['person'], *each['groups']])}): {each['reason']}"
            for each in self.pictures
        ]
