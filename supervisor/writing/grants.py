"""Moved to `gates`."""

from . import gates

RENEWABLE = gates.RENEWABLE
remaining, expires_at, lack = gates.grant_left, gates.grant_expires_at, gates.grant_problem
charge, renew = gates.charge_grant, gates.renew_grant
