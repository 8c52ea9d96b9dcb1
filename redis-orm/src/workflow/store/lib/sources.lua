-- Taking tasks from several lanes in one order: by the lanes' grades, lowest first, and then by time.

-- include workflow/store/lib/writes.lua

-- A source reads one lane, a page at a time. `names` and `times` are the page, `at` is the next of them,
-- and `taken` has the tasks that are to be dropped from the lane. Its first page is of the tasks
-- that this script has queued there, which continue runs and so go first. `released` is their batch.
local function open_source(lane, grade)
  local released, names, times = pushes[lane], {}, {}
  for i = 1, released and released.n or 0 do
    names[i], times[i] = sub(released[i], 1, -18), 0
  end
  return {
    lane = lane, grade = grade, names = names, times = times, at = 1, taken = {}, released = released,
    is_spent = is_paused(lane, paused), has_more = true, claimed = {}, reply = { '' },
  }
end

-- The time of a source's next entry, if it has one that is due by `due_by`. A page has up to `size` entries.
local function next_time(source, size, due_by)
  if source.is_spent then
    return nil
  elseif source.at > #source.names and source.has_more then
    source.names, source.times = peek(source.lane, size, due_by, #source.taken)
    source.at, source.released, source.has_more = 1, nil, #source.names == size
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

-- Takes a source's next entry, and gives its task.
local function take(source)
  local at, released = source.at, source.released
  if released then
    released.first = at + 1
  else
    source.taken[#source.taken + 1] = source.names[at]
  end
  source.at = at + 1
  return source.names[at]
end
