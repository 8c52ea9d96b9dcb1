-- Reading runs. A script works on one at a time, held in `run`.
-- luacheck: read globals call pack_bytes unpack_bytes stem now

local HEADER, HEADER_SIZE = '<c1c12HHBBBBdddd', 53
local RECORD = '<c1I4Bdd'

local run_prefix = stem .. ':run:'
-- With all their fields from the first, so that they never grow.
local run = {
  id = false, key = false, plan = false, status = false, graph = false, open = 0, failed = 0, phase = 1,
  watched = 0, linked = 0, sprawls = 0, started = 0, ended = 0, ttl = -1, expires = 0,
  filed_status = false, filed_expires = 0,
}

-- Reads the current run's header. Gives whether the run exists and has not expired.
local function decode(stored)
  local this = run
  if not stored or #stored ~= HEADER_SIZE then
    this.status = false
    return false
  end
  local status, expires
  status, this.graph, this.open, this.failed, this.phase, this.watched, this.linked, this.sprawls,
    this.started, this.ended, this.ttl, expires = unpack_bytes(HEADER, stored)
  this.status, this.filed_status, this.expires, this.filed_expires = status, status, expires, expires
  return expires == 0 or expires > now
end

local function header()
  local this = run
  return pack_bytes(HEADER, this.status, this.graph, this.open, this.failed, this.phase, this.watched,
    this.linked, this.sprawls, this.started, this.ended, this.ttl, this.expires)
end
