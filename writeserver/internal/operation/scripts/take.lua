-- Takes every hold and starts the lease, or changes nothing.
-- KEYS: leases, claim, holds...   ARGV: operation id, lease ms, claim JSON, ttl ms
-- Returns 0, or the position of a hold that another live operation has.
-- An operation finds its own holds free, so a resend after a lost reply is safe.

---@type string[]
local time = redis.call('TIME')
---@type integer
local now = time[1] * 1000 + math.floor(time[2] / 1000)

for i = 3, #KEYS do
  -- A key of another type gives a table. Like a hold whose lease has ended it
  -- counts as free, since the chain checks again.
  ---@type string|table|false
  local holder = redis.pcall('GET', KEYS[i])
  if type(holder) == 'string' and holder ~= ARGV[1] then
    ---@type string|false
    local ends = redis.call('ZSCORE', KEYS[1], holder)
    if ends and tonumber(ends) > now then
      return i - 2
    end
  end
end

-- Only the first write can fail on a key's type, so an error leaves nothing behind.
redis.call('ZADD', KEYS[1], string.format('%.0f', now + ARGV[2]), ARGV[1])
redis.call('SET', KEYS[2], ARGV[3], 'PX', ARGV[4])
for i = 3, #KEYS do
  redis.call('SET', KEYS[i], ARGV[1], 'PX', ARGV[4])
end
return 0
