-- A reader that is still loading keeps its lease.
-- luacheck: read globals holds_lease take_lease

if holds_lease() then take_lease() end
