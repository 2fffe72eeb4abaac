"""Stored times are whole microseconds since 1970-01-01 UTC."""

from datetime import UTC, datetime, timedelta, tzinfo

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
MICROSECONDS_PER_SECOND = 1_000_000
MIN_TIMESTAMP, MAX_TIMESTAMP = -(2**63), 2**63 - 1


def to_epoch_microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_epoch_microseconds(microseconds: int, zone: tzinfo | None) -> datetime:
    return (_EPOCH + microseconds * _MICROSECOND).astimezone(zone)
