-- Changes the layout of a catalogue or a partition of format 1, after which programs of that format are refused.
-- KEYS: the hash. ARGV: the new layout, or '' only to count the workers.
-- Gives how many workers of format 1 are alive. If any is, it changes nothing.

local layout = redis.call('HGET', KEYS[1], 'layout')
if layout and string.sub(layout, 1, 2) == '1/' then
  local alive = redis.call('ZCOUNT', KEYS[1] .. ':workers:until', NOW, '+inf')
  if alive > 0 or ARGV[1] == '' then
    return alive
  end
  redis.call('HSET', KEYS[1], 'layout', ARGV[1])
elseif layout and string.sub(layout, 1, 2) == '1+' and ARGV[1] ~= '' and string.sub(ARGV[1], 1, 2) ~= '1+' then
  redis.call('HSET', KEYS[1], 'layout', ARGV[1])
end
return 0
