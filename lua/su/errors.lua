--- The error that a failed request returns, and what each kind means.
local dates = require "su.util.feed_dates"
local messages = require "su.util.messages"
local options = require "su.util.options"

---@class su.Error
---@field kind string What went wrong; branch on this. docs/errors.md lists the kinds.
---@field message string The API's own words, where it gave any.
---@field hint? string What to do about it.
---@field status? integer The API's HTTP status.
---@field target_status? integer The target's own status, where the API passed it on.
---@field code? string The vendor's error code.
---@field url? string
---@field provider? string
---@field route? string
---@field params? table The vendor's parameters, as sent.
---@field time? string When it happened, in UTC.
---@field attempts? integer How many times it was tried.
---@field request_id? string
---@field retry_after? number Seconds.
---@field billed? boolean|"maybe"
---@field cached? boolean It is the failure of an identical request that shared the cache; this one cost nothing.
---@field sent? boolean False if this attempt never reached the API.
---@field retryable? boolean Sending the same again may work, and repeats neither a charge nor an action.
---@field escalate? boolean A dearer setting may get the page.
---@field recommended_endpoint? string
---@field closed_for? number How long the account has been failing, in seconds.
---@field outage? "account"|"site" What was still paused when `patience` ran out.
---@field detail? any The API's structured detail.
---@field body? string
---@field headers? table<string, string>
local Error = {}

---@class su.Kind
---@field [1] string The hint.
---@field outcome? "closed"|"refused"|"ban_risk" What it means to the gate.
---@field trouble? "site"|"unclear" Whose trouble it is when nearly every request has it.
---@field transient? boolean

local errors = {
  CHALLENGE = "challenge_page", EMPTY_SHELL = "empty_shell", BAD_ENVELOPE = "bad_envelope", WALL = "wall",
}

--- For the codes that are our own.
---@type table<string?, string>
errors.hints_by_code = {
  [errors.CHALLENGE] = "A dearer route (--routes all) or another country may get past it; err.body has it.",
  [errors.EMPTY_SHELL] = "Allow a browser with routes (--routes all), or wait for what the page loads.",
  [errors.BAD_ENVELOPE] = "It is paid for; err.body has what came. Quote the request id to the vendor's support.",
  robots = "The site asks robots to stay away from it. If you have its consent, set robots = false (--no-robots).",
}

---@type table<string, su.Kind>
errors.kinds = {
  missing_key = { "The API saw no key. Check that base_url points at the API itself.", outcome = "closed" },
  bad_key = { "Check the key for typos, and that it has not been rotated or revoked.", outcome = "closed" },
  no_subscription = { "Choose or renew a plan in the vendor's dashboard.", outcome = "closed" },
  quota = { "Upgrade the plan, raise the cap, or wait for the next period.", outcome = "closed" },
  credit_limit = { "The card is being charged, which often takes a minute. Else pay the invoice.", outcome = "closed" },
  payment_failed = { "Update the card and pay the open invoice; a new plan does not clear it.", outcome = "closed" },
  banned = { "Stop for some minutes, and mend what was failing. If it lasts, ask support.", outcome = "closed" },
  concurrency = { "Check the plan's limit, and who else uses this key.", outcome = "refused", transient = true },
  invalid_request = { "Mend the URL or the parameters; the same request will fail again.", outcome = "ban_risk" },
  forbidden = { "The vendor will not fetch this. Leave it out, or ask support.", outcome = "ban_risk" },
  blocked = {
    "Try another country, a dearer setting, or again in a few minutes.", transient = true, trouble = "site",
  },
  unexpected = { "Look at err.body. Mend expect if the page is good; else allow dearer ways with routes." },
  not_found = { "The page or its host does not exist. Take it off the list." },
  target_down = { "The site is failing. Try again in some minutes.", transient = true, trouble = "site" },
  target_status = { "The site itself answered with an error; see err.target_status and err.body." },
  unavailable = { "The API has a fault or no capacity. Try again later.", transient = true, trouble = "unclear" },
  timeout = { "The page was too slow. Allow more time, or ask for less.", transient = true, trouble = "unclear" },
  no_content = { "The page loaded but did not hold what was asked for. Fetch it plain and look." },
  step_failed = { "Check the step's selector; err.detail says which step, and holds the page." },
  too_large = { "The answer is over a size limit. Ask for a smaller format, or leave it out." },
  network = { "Check the connection and base_url.", transient = true },
  tls = { "The API's certificate could not be verified. Check the clock, or give cacert." },
  cancelled = { "Nothing to mend: it was stopped from this side." },
  budget = { "Raise max_credits to go on." },
  overloaded = { "More is asked for than the plan can carry. Try again, or raise max_queue or max_wait." },
  unknown = { "See err.status and err.body; quote the request id to the vendor's support." },
}

--- Whether the kind stops all work, rather than one request.
---@param kind string
---@return boolean
function errors.stops_work(kind)
  return kind == "budget" or (errors.kinds[kind] or {}).outcome == "closed"
end

--- Whether the request was left undone through no fault of its own.
---@param err su.Error
---@param ref? su.Ref Of the request.
---@return boolean
function errors.interrupts(err, ref)
  if err.outage == "site" and ref and ref.answers.terms.gives_up_sites then
    return false
  end
  return err.kind == "cancelled" or err.outage ~= nil or errors.stops_work(err.kind)
end

---@param err su.Error One that interrupts.
---@return su.Stop
function errors.stop_of(err)
  return { kind = err.outage and "outage" or err.kind, err = err }
end

---@param err su.Error
---@return string
function Error.__tostring(err)
  local facts = {}
  if err.status then
    table.insert(facts, "HTTP " .. err.status)
  end
  if err.code and not err.message:find(err.code, 1, true) then
    table.insert(facts, err.code)
  end
  if err.url then
    table.insert(facts, messages.shorten(messages.printable(err.url), 200))
  end
  if (err.attempts or 0) > 1 then
    table.insert(facts, err.attempts .. " attempts")
  end
  if err.request_id then
    table.insert(facts, "request " .. err.request_id)
  end
  local known = #facts > 0 and " (" .. table.concat(facts, ", ") .. ")" or ""
  return messages.printable(("%s: %s%s. %s"):format(err.kind, err.message:gsub("%.$", ""), known, err.hint or ""))
end

---@return string
function Error.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---@param fields su.Error
---@return su.Error
function errors.new(fields)
  fields.hint = fields.hint or (errors.kinds[fields.kind] or errors.kinds.unknown)[1]
  fields.time = fields.time or dates.format(os.time())
  fields.billed = fields.billed or false
  return setmetatable(fields, Error)
end

--- An error with the same fields, which may have come back from JSON.
---@param fields table
---@return su.Error
function errors.copy(fields)
  return setmetatable(options.merge(fields), Error)
end

return errors
