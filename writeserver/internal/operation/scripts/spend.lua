-- Spends from a token bucket, or changes nothing.
-- KEYS: bucket   ARGV: token id, 1 or -1, burst, tokens earned in a millisecond
-- Returns 0, or the milliseconds until a token is earned.
-- The bucket holds what is spent, as of when, and by which request last.

---@type string[]
local time = redis.call('TIME')
---@type integer
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local request, n, burst, rate = ARGV[1] .. ARGV[2], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])

local spent = 0
---@type string|table|false
local stored = redis.pcall('GET', KEYS[1])
if type(stored) == 'string' then
  local was, at, last = string.match(stored, '^(%d+%.%d+) (%d+) (.*)$')
  if last == request then
    return 0
  end
  if was then
    spent = math.max(math.min(tonumber(was), burst) - math.max(now - tonumber(at), 0) * rate, 0)
  end
end

spent = math.max(spent + n, 0)
if spent > burst then
  return math.ceil((spent - burst) / rate)
end
-- It lasts until it would be full again, and long enough to know a resend.
local ttl = math.ceil(spent / rate) + 10000
redis.call('SET', KEYS[1], string.format('%.9f %.0f %s', spent, now, request), 'PX', string.format('%.0f', ttl))
return 0
