-- Reads fields of one run if it has ended, and otherwise asks to be told when it does.
-- ARGV: layout, id, the fields. Gives what snapshot.lua gives, with no values unless the run has ended.

-- include workflow/store/lib/run.lua

if not find(ARGV[2]) or run.status ~= RUN_PREPARED and run.status ~= RUN_RUNNING then
  return snapshot(ARGV[2], unpack(ARGV, 3))
end
if run.watched == 0 then
  run.watched = 1
  call('HSET', run.key, 'h', header())
end
return { now, header(), {} }
