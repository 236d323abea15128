--- The dates of records, sitemaps and Atom (W3C's form of ISO 8601) and of RSS (RFC 822).
local dates = {}

local HOUR, DAY = 3600, 86400

local MONTHS = {
  jan = 1, feb = 2, mar = 3, apr = 4, may = 5, jun = 6, jul = 7, aug = 8, sep = 9, oct = 10, nov = 11, dec = 12,
}

local ZONE_HOURS = {
  [""] = 0, Z = 0, UT = 0, UTC = 0, GMT = 0,
  EST = -5, EDT = -4, CST = -6, CDT = -5, MST = -7, MDT = -6, PST = -8, PDT = -7,
}

local LONGEST = 64

--- os.time would take the date for local time.
---@param year number
---@param month number 13 is the next year's January.
---@param day number
---@return number seconds
local function midnight(year, month, day)
  if month <= 2 then -- years start in March here, so that a leap day comes last
    year, month = year - 1, month + 12
  end
  local leap_days = math.floor(year / 4) - math.floor(year / 100) + math.floor(year / 400)
  local days_to_1970 = 719469
  return (365 * year + leap_days + math.floor((153 * (month - 3) + 2) / 5) + day - days_to_1970) * DAY
end

---@param text string Such as "14:30:00.5+02:00".
---@return number? seconds After midnight in UTC.
local function time_of_day(text)
  local hour, minute, second, zone = text:match("^(%d%d?):(%d%d):?(%d?%d?)[.%d]*%s*(.*)")
  if not hour then
    return nil
  end
  local sign, hours, minutes = zone:match("^([+-])(%d%d):?(%d?%d?)$")
  local offset = sign and tonumber(sign .. "1") * (hours + (tonumber(minutes) or 0) / 60) or ZONE_HOURS[zone:upper()]
  return offset and math.floor((hour - offset) * HOUR + minute * 60 + (tonumber(second) or 0) + 0.5)
end

--- The first and the last second, since 1970, that a date such as "2026-12" or "2026-12-24T18:00Z" may mean.
---@param text string
---@return number? first
---@return number? last
function dates.span(text)
  local year, month, day, rest = text:match("^(%d%d%d%d)%-?(%d?%d?)%-?(%d?%d?)(.*)")
  year, month, day = tonumber(year or ""), tonumber(month or ""), tonumber(day or "")
  if not year or month and (month < 1 or month > 12) or day and (day < 1 or day > 31) then
    return nil
  end
  local first = midnight(year, month or 1, day or 1)
  if rest == "" then
    return first, (day and first + DAY or midnight(year, (month or 12) + 1, 1)) - 1
  end
  local seconds = day and #rest < LONGEST and time_of_day(rest:match("^[Tt ](.*)") or "")
  return seconds and first + seconds or nil, seconds and first + seconds or nil
end

local last_seconds, last_text

--- As in 2027-01-04T05:30:01Z. Many pages come in the same second.
---@param seconds number
---@return string
function dates.format(seconds)
  if seconds ~= last_seconds then
    last_seconds, last_text = seconds, os.date("!%Y-%m-%dT%H:%M:%SZ", math.floor(seconds))
  end
  return last_text --[[@as string]]
end

--- A date of RSS in the form of sitemaps. Any other text stays as it is.
---@param text string
---@return string
function dates.in_w3c_form(text)
  local day, month, year, rest = text:sub(1, LONGEST):match("^%a*,?%s*(%d%d?) (%a%a%a)%a* (%d%d%d?%d?) (.*)")
  local seconds = day and MONTHS[month:lower()] and time_of_day(rest)
  if not seconds then
    return text
  end
  year = tonumber(year) + (#year == 2 and 2000 or 0)
  return dates.format(midnight(year, MONTHS[month:lower()], day + 0) + seconds)
end

return dates
