--- Finds the pages of the round before that need not be fetched again.
local age = require "su.util.age"
local core = require "su.core"

local unchanged = {}

--- The headers that ask a site whether a page has changed, if it came from the site itself and with what they need.
---@param result su.Result
---@return string?
local function conditions_for(result)
  local head = result.source and result.source.free and result.answer.head or ""
  local tag, date = core.header(head, "ETag"), core.header(head, "Last-Modified")
  local lines = (tag and "If-None-Match: " .. tag .. "\n" or "")
    .. (date and "If-Modified-Since: " .. date .. "\n" or "")
  return lines ~= "" and lines or nil
end

--- A date with no time may stay the same through further changes on that day. So once the day is over, a page that was
--- fetched during it is fetched once more.
---@param answer su.Answer
---@param ref su.KeptRef
---@return boolean
local function is_vouched_for(answer, ref)
  local lastmod = ref.lastmod
  if not (lastmod and ref.trust) or answer.lastmod ~= lastmod or age.is_reached(answer.fetched, ref.trust) then
    return false
  end
  local first, last = require("su.util.feed_dates").span(lastmod)
  return not (first and answer.fetched >= first and answer.fetched < last and last < os.time())
end

---@param template su.Template
---@return boolean
local function may_go_direct(template)
  for _, route in ipairs(template.plan or { { template = template } }) do
    if route.template.settings.provider.free then
      return not template.acts
    end
  end
  return false
end

--- Returns the page if a trusted sitemap says that it is the same. Otherwise it may return one to ask the site about.
---@param store su.Store
---@param round integer The one before.
---@param ref su.KeptRef
---@param template su.Template
---@return su.Result?
---@return su.OlderPage?
function unchanged.find(store, round, ref, template)
  local found = (ref.trust or may_go_direct(template)) and store:answer(ref, template.settings.provider, round)
  if not found or found.failure or found.suspect then
    return nil
  end
  local result = found.result --[[@as su.Result]]
  result.answer.credits, result.answer.billed, result.answer.cost = 0, false, nil
  if is_vouched_for(result.answer, ref) then
    return result
  end
  local conditions = conditions_for(result)
  return nil, conditions and { answer = result.answer, conditions = conditions } or nil
end

return unchanged
