-- A reader that is still loading keeps its lease.

if holds_lease() then take_lease() end
