-- Whether `text`, which may be missing, starts with `prefix`.
local function starts_with(text, prefix)
  return text and string.sub(text, 1, #prefix) == prefix
end

-- Whether one whole number is above another. Both are text, since Lua's numbers stop at 2^53.
local function is_above(a, b)
  if #a ~= #b then return #a > #b end
  for at = 1, #a do
    local x, y = string.byte(a, at), string.byte(b, at)
    if x ~= y then return x > y end
  end
  return false
end
