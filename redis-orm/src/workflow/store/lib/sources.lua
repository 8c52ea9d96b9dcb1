-- Taking tasks from several lanes in one order: by the lanes' grades, lowest first, and then by time.

-- include workflow/store/lib/writes.lua

-- A source reads one lane, a page at a time. `names`, `times` and `entries` are the page, `at` is the next of them,
-- and `taken` has the tasks that are to be dropped from the lane. Its first page is of the tasks
-- that this script has queued there, which continue runs and so go first. `released` is their batch.
-- `running` is what `claims` has of the page's tasks, once that has been read.
local function open_source(lane, grade)
  local released, names, times = pushes[lane], {}, {}
  for i = 1, released and released.n or 0 do
    names[i], times[i] = read_entry(released[i]), 0
  end
  return {
    lane = lane, grade = grade, names = names, times = times, entries = false, running = false, at = 1, taken = {},
    released = released, is_spent = is_paused(lane, paused), has_more = true, claimed = {}, reply = {},
  }
end

-- A worker hears nothing of a nested scope's new lanes. So that it takes no task ahead of one that it has not heard of,
-- this closes each source whose queue has a lane due at a higher priority, unless `known` has it between slashes.
local function yield_to_unknown_lanes(sources, known)
  local function priority(lane)
    return tonumber(string.match(lane, ':(.*)') or 0)
  end
  for _, other in ipairs(call('ZRANGEBYSCORE', directory, '-inf', now)) do
    local kind = sub(other, 1, 1)
    if (kind == LANE_READY or kind == LANE_DELAYED) and not string.find(known, '/' .. other .. '/', 1, true) then
      for _, source in ipairs(sources) do
        local is_outranked = queue_of(other) == queue_of(source.lane) and priority(other) > priority(source.lane)
        source.is_spent = source.is_spent or is_outranked
      end
    end
  end
end

-- The time of a source's next entry, if it has one that is due by `due_by`. A page has up to `size` entries.
local function next_time(source, size, due_by)
  if source.is_spent then
    return nil
  elseif source.at > #source.names and source.has_more then
    source.names, source.times, source.entries = peek(source.lane, size, due_by, #source.taken)
    source.at, source.released, source.running, source.has_more = 1, nil, false, #source.names == size
  end
  return source.times[source.at]
end

-- Gives the source whose entry is next, unless that comes after this grade and time. It also gives the time
-- up to which the source may be read before another's entry is next.
local function first_source(sources, last_grade, last_time, size, due_by)
  local first, first_time, limit
  for i = 1, #sources do
    local source = sources[i]
    if source.grade > last_grade or first and source.grade > first.grade then
      break
    end
    local time = next_time(source, size, due_by)
    if time and not first then
      first, first_time, limit = source, time, source.grade == last_grade and last_time or math.huge
    elseif time and time < first_time then
      first, first_time, limit = source, time, math.min(limit, first_time)
    elseif time then
      limit = math.min(limit, time)
    end
  end
  if first and first_time <= limit then
    return first, limit
  end
end

-- Moves a source on to the entry at `to`, and notes those before it as taken.
local function take(source, to)
  if source.released then
    source.released.first = to
  else
    local taken, names, offset = source.taken, source.names, #source.taken + 1 - source.at
    for i = source.at, to - 1 do
      taken[offset + i] = names[i]
    end
  end
  source.at = to
end
