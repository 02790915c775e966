-- Applies one budget.Batch atomically, on Redis's clock.
--
-- KEYS  head (hash: the last batch and its reply), holds (hash: id -> refunds),
--       expiries (sorted set of hold ids), owned (set: this fleet's hold ids), then each meter, then each note.
-- ARGV  epoch (zero-padded), writer, sequence, hold TTL ms, store TTL ms,
--       the numbers of meters, releases, takes and notes, then for each
--         meter:   rate, cap, TTL ms, add, floor, overwrite (0 or 1)
--         release: hold id, n, then n of: meter, amount, held
--         take:    hold id or '', n, then n of: meter, amount, held
--         note:    its value, or '' to read it
--       and between releases and takes: -1, or n and then the n holds to keep when the fleet's others end.
--       Meters are numbered from 0.
-- Returns {} when fenced. Otherwise, as strings: 1 if the store was empty, each
--       meter's level, each note's value, n, then n of: a meter's key and what
--       the ended holds gave back to it, then the number of each refused take.
--
-- A meter is three doubles: its level, its rate, and when it had that level.

local head, holds, expiries, owned = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local epoch, writer, sequence = ARGV[1], ARGV[2], tonumber(ARGV[3])

local last = redis.call('HMGET', head, 'epoch', 'writer', 'sequence')
if last[1] and epoch < last[1] then
  return {}
elseif last[2] == writer and sequence < tonumber(last[3]) then
  return {}
elseif last[2] == writer and sequence == tonumber(last[3]) then
  return cmsgpack.unpack(redis.call('HGET', head, 'reply'))
end

local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local max, min, tonumber = math.max, math.min, tonumber

local cursor = 3
local function text()
  cursor = cursor + 1
  return ARGV[cursor]
end
local function number()
  cursor = cursor + 1
  return tonumber(ARGV[cursor])
end
local hold_ttl, store_ttl = number(), text()
local meter_count, release_count, take_count, note_count = number(), number(), number(), number()

local by_key = {}
local function load(key)
  local m = by_key[key]
  if not m then
    m = {key = key, level = 0, rate = 0}
    local stored = redis.call('GET', key)
    if stored then
      local level, rate, at = struct.unpack('<ddd', stored)
      m.level, m.rate, m.stored = max(0, level - rate * max(0, now - at)), rate, true
    end
    by_key[key] = m
  end
  return m
end

local function release(id, freed)
  redis.call('ZREM', expiries, id)
  redis.call('SREM', owned, id)
  local stored = redis.call('HGET', holds, id)
  if not stored then
    return false
  end
  redis.call('HDEL', holds, id)
  local refunds = cmsgpack.unpack(stored)
  for i = 1, #refunds, 2 do
    local m = load(refunds[i])
    m.level = max(0, m.level - refunds[i + 1])
    if freed then
      freed[m.key] = (freed[m.key] or 0) + refunds[i + 1]
    end
  end
  return true
end

for _, id in ipairs(redis.call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, 1000)) do
  release(id)
end

local meters = {}
for i = 0, meter_count - 1 do
  local m = load(KEYS[5 + i])
  m.rate, m.cap, m.ttl = number(), number(), text()
  local add, floor, overwrite = number(), number(), text() == '1'
  m.level = overwrite and floor or max(0, m.level + add, floor)
  meters[i] = m
end

for _ = 1, release_count do
  local found = release(text())
  for _ = 1, number() do
    local m, amount = meters[number()], number()
    cursor = cursor + 1
    if found then
      m.level = max(0, m.level + amount)
    end
  end
end

local freed, keep_count = {}, number()
if keep_count >= 0 then
  local keep = {}
  for _ = 1, keep_count do
    keep[text()] = true
  end
  for _, id in ipairs(redis.call('SMEMBERS', owned)) do
    if not keep[id] then
      release(id, freed)
    end
  end
end

local refused, held_any = {}, false
local part_meters, amounts = {}, {}
for take = 0, take_count - 1 do
  local id, parts, fits = text(), number(), true
  local first = cursor
  for i = 1, parts do
    local m, amount = meters[tonumber(ARGV[cursor + 1])], tonumber(ARGV[cursor + 2])
    cursor = cursor + 3
    part_meters[i], amounts[i] = m, amount
    if m.level + min(amount, m.cap) > m.cap * (1 + 1e-9) then
      fits = false
    end
  end
  if fits then
    for i = 1, parts do
      part_meters[i].level = part_meters[i].level + amounts[i]
    end
    if id ~= '' then
      local refunds = {}
      for i = 1, parts do
        local held = tonumber(ARGV[first + 3 * i])
        if held > 0 then
          refunds[#refunds + 1] = part_meters[i].key
          refunds[#refunds + 1] = held
        end
      end
      redis.call('HSET', holds, id, cmsgpack.pack(refunds))
      redis.call('ZADD', expiries, now + hold_ttl / 1000, id)
      redis.call('SADD', owned, id)
      held_any = true
    end
  else
    refused[#refused + 1] = tostring(take)
  end
end
if held_any then
  redis.call('PEXPIRE', holds, store_ttl)
  redis.call('PEXPIRE', expiries, store_ttl)
  redis.call('PEXPIRE', owned, store_ttl)
end

for key, m in pairs(by_key) do
  if m.level == 0 then
    if m.stored then
      redis.call('DEL', key)
    end
  elseif m.ttl then
    redis.call('SET', key, struct.pack('<ddd', m.level, m.rate, now), 'PX', m.ttl)
  else
    redis.call('SET', key, struct.pack('<ddd', m.level, m.rate, now), 'KEEPTTL')
  end
end

local reply = {last[1] and '0' or '1'}
for i = 0, meter_count - 1 do
  reply[#reply + 1] = string.format('%.17g', meters[i].level)
end
for i = 1, note_count do
  local key, value = KEYS[4 + meter_count + i], text()
  if value == '' then
    reply[#reply + 1] = redis.call('GET', key) or ''
  else
    redis.call('SET', key, value, 'PX', store_ttl)
    reply[#reply + 1] = ''
  end
end
local freed_at = #reply + 1
reply[freed_at] = ''
for key, amount in pairs(freed) do
  reply[#reply + 1] = key
  reply[#reply + 1] = string.format('%.17g', amount)
end
reply[freed_at] = tostring((#reply - freed_at) / 2)
for _, take in ipairs(refused) do
  reply[#reply + 1] = take
end

redis.call('HSET', head, 'epoch', epoch, 'writer', writer, 'sequence', ARGV[3], 'reply', cmsgpack.pack(reply))
redis.call('PEXPIRE', head, store_ttl)
return reply
