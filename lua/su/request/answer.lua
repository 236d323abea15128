--- Reads the core's answer: what it cost, and the page or error that the script gets.
local Page = require "su.request.body"
local core = require "su.core"
local dates = require "su.util.feed_dates"
local errors = require "su.errors"
local json = require "su.json"
local options = require "su.util.options"
local provider = require "su.request.provider"

---@class su.Page
---@field url string
---@field final_url string After redirects, where the API says.
---@field status integer
---@field headers table<string, string> By lower-case name; any letter case finds them.
---@field raw_headers string
---@field body string
---@field fetched_at integer When it came, or its site last confirmed it, as from os.time.
---@field attempts integer
---@field provider string
---@field route? string By which it came, if there was a choice.
---@field params table The vendor's parameters, as sent.
---@field credits number
---@field cached? boolean
---@field request_id? string
---@field content_type? string
---@field cost? number In US dollars.
---@field credits_remaining? number
---@field concurrency_limit? integer
---@field concurrency_remaining? integer
---@field country? string Where the page was fetched from, if not from the country asked for.
---@field cookies? string

--- An answer with what is known about it.
---@class su.Result
---@field answer su.Answer
---@field source? su.Provider Who gave it, if anybody did.
---@field attempts integer
---@field err? su.Error Set once the request has failed for good.

local answers = {}

local NONE = {}

local ANY_CASE = {
  __index = function(headers, name)
    return type(name) == "string" and rawget(headers, name:lower()) or nil
  end,
}

---@param head string
---@return table<string, string>
local function parse_headers(head)
  local headers = {}
  for name, value in head:gmatch("([^:\r\n]+):[ \t]*([^\r\n]*)") do
    name = name:lower()
    headers[name] = headers[name] and headers[name] .. ", " .. value or value
  end
  return setmetatable(headers, ANY_CASE)
end

---@param head string
---@param name? string|string[] Of several, the highest counts.
---@return number?
local function amount(head, name)
  if not name then
    return nil
  elseif type(name) == "table" then
    local highest
    for _, each in ipairs(name) do
      local number = amount(head, each)
      highest = number and math.max(number, highest or 0) or highest
    end
    return highest
  end
  local number = tonumber(core.header(head, name) or "")
  return number and number >= 0 and number < math.huge and number or nil
end

--- Few scripts read the headers, so they are parsed when first asked for.
local PAGE = {
  __index = function(page, name)
    if name == "headers" then
      page.headers = parse_headers(page.raw_headers)
      return page.headers
    end
    return Page[name]
  end,
}

--- Whether a failure that was sent was paid for.
---@param answer su.Answer
---@param source su.Provider
---@return boolean|"maybe"
function answers.failure_billed(answer, source)
  local credits = amount(answer.head or "", source.headers.credits)
  if source.free then
    return false
  elseif credits then
    return credits > 0
  elseif answer.lost then
    return "maybe"
  elseif (answer.code == errors.CHALLENGE or answer.code == errors.BAD_ENVELOPE) and answer.rule == 0 then
    return true -- the API took it for a page
  end
  return (source.rules[answer.rule] or {}).billed or false
end

--- Fills in `billed`, `credits`, `cost`, `content_type` and `too_low`.
---@param answer su.Answer
---@param template su.Template
---@param source su.Provider
---@param cap? number What the budget has told the API.
---@return number spent The most that it has cost.
function answers.price(answer, template, source, cap)
  local endpoint = template.endpoint
  local head = answer.head or ""
  local credits = amount(head, source.headers.credits)
  if not answer.sent or endpoint.free or source.free then
    answer.billed = false
  elseif answer.kind then
    answer.billed = answers.failure_billed(answer, source)
  else
    answer.billed = true
    credits = credits or endpoint.charge and endpoint.charge(answer.body)
    if template.content_type then
      answer.content_type = template.content_type
    end
  end
  if answer.billed then
    answer.credits = credits or template.cost.expected
    answer.cost = amount(head, source.headers.cost)
  else
    answer.credits = 0
  end
  if cap and cap < template.cost.worst and (source.rules[answer.rule] or NONE).over_cap then
    answer.too_low = cap
    answer.hint = ("The budget allowed it %.14g credits, and it needs more. Raise max_credits."):format(cap)
  end
  return answer.billed and (credits or cap or template.cost.worst) or 0
end

--- Notes how the page was asked for, where the request alone does not tell.
---@param answer su.Answer
---@param template su.Template
function answers.label(answer, template)
  if template.route or template.is_changed or answer.route or answer.params then
    answer.route, answer.params = template.route, template.is_changed and template:shown() or nil
  end
end

--- The target's type does not describe what the API has made of the page, such as a screenshot.
---@param answer su.Answer
---@param targets_header? string
---@return string?
local function content_type_of(answer, targets_header)
  local head = answer.head or ""
  local targets = targets_header and core.header(head, targets_header)
  return answer.content_type or targets or core.header(head, "Content-Type")
end

---@param result su.Result
---@param url string
---@param template su.Template
---@return su.Page
function answers.page(result, url, template)
  local answer, source = result.answer, result.source --[[@as su.Provider]]
  local head = answer.head or ""
  local names = source.headers
  return setmetatable({
    url = url,
    final_url = answer.final_url or core.header(head, names.final_url) or url,
    status = answer.status,
    raw_headers = head,
    body = answer.body,
    fetched_at = answer.fetched or os.time(),
    attempts = result.attempts,
    provider = source.name,
    route = answer.route,
    params = answer.params or template:shown(),
    credits = answer.credits or 0,
    cached = answer.cached,
    cost = answer.cost,
    request_id = answer.request_id or core.header(head, names.request_id),
    content_type = content_type_of(answer, names.content_type),
    credits_remaining = names.credits_remaining and amount(head, names.credits_remaining),
    concurrency_limit = answer.concurrency_limit,
    concurrency_remaining = answer.concurrency_remaining,
    country = names.country and core.header(head, names.country),
    cookies = names.cookies and core.header(head, names.cookies),
  }, PAGE)
end

--- An unexpected answer as it was before the check.
---@param answer su.Answer
---@return su.Answer
function answers.without_fault(answer)
  local good = options.merge(answer)
  good.kind, good.message, good.code = nil, nil, nil
  return good
end

--- A result as bytes, for keeping: a line of JSON, then the body.
---@param result su.Result
---@return string
function answers.pack(result)
  local facts = options.merge(result.answer)
  facts.body, facts.seconds, facts.unchanged = nil, nil, nil
  facts.log_position, facts.log_size = nil, nil
  facts.provider = result.source.name
  facts.attempts = result.attempts
  if result.err then
    facts.error = options.merge(result.err)
    facts.error.body, facts.error.headers = nil, nil
  end
  return json.line(facts) .. (result.answer.body or "")
end

---@param packed string
---@param asked su.Provider After a fail-over, the result's source is another.
---@return su.Result
function answers.unpack(packed, asked)
  local cut = assert(packed:find("\n", 1, true))
  local answer = json.decode(packed:sub(1, cut))
  answer.head = json.bytes(answer, "head")
  answer.body = packed:sub(cut + 1)
  local source = provider.named(answer.provider, asked) or asked
  local result = { answer = answer, source = source, attempts = answer.attempts }
  if answer.error then
    result.err = errors.copy(answer.error)
    result.err.body = answer.sent and answer.body or nil
    result.err.headers = (answer.head or "") ~= "" and parse_headers(answer.head) or nil
    answer.error = nil
  end
  return result
end

--- The error's structured part, and a message made from it if it is a list of validation errors.
---@param body string
---@return any detail
---@return string? message
local function read_detail(body)
  local valid, decoded = pcall(json.decode, body:find("^%s*{") and body)
  if not valid then
    return nil
  end
  local detail = not decoded.error and decoded.detail or nil
  local first = type(detail) == "table" and detail[1]
  if type(first) == "table" and type(first.loc) == "table" and first.msg then
    return detail, ("%s: %s"):format(tostring(first.loc[#first.loc]), tostring(first.msg))
  end
  return detail or decoded
end

---@param answer su.Answer
---@param template su.Template
---@param rule su.Rule|{}
---@return boolean
local function is_retryable(answer, template, rule)
  local kind = errors.kinds[answer.kind] or {}
  local may_have_run = answer.sent and not rule.unstarted and kind.outcome ~= "refused"
  local would_repeat = answer.billed == true or template.acts and may_have_run
  return kind.transient == true and not rule.permanent and not would_repeat
end

--- An API may give the first status of a chain of redirects, which is not the one that failed.
---@param answer su.Answer
---@param source su.Provider
---@param rule su.Rule|{}
---@return number?
local function target_status_of(answer, source, rule)
  local origin = amount(answer.head or "", source.headers.origin_status)
  local is_redirect = origin and origin >= 300 and origin < 400 and origin ~= answer.status
  return answer.target_status or rule.target and answer.status or not is_redirect and origin or nil
end

--- "Try again" does not work for a job where the failure may have been billed, so the hint then names the flag.
---@param answer su.Answer
---@param template su.Template
---@param rule su.Rule|{}
---@return string?
local function hint_for(answer, template, rule)
  local kind = errors.kinds[answer.kind] or errors.kinds.unknown
  local hint = answer.hint or errors.hints_by_code[answer.code] or rule.hint or kind[1]
  local may_pass = kind.transient or (answer.target_status or rule.target and answer.status or 0) >= 500
  if not (may_pass and answer.billed) or template.settings.provider.free then
    return hint
  elseif answer.billed == true then
    return hint .. " It was billed, so a job asks again only with --refetch-failed, or in a new round."
  end
  return hint .. " It may have been billed, so a job asks again only with --retry-failed, or in a new round."
end

---@param answer su.Answer
---@param template su.Template
---@param url? string
---@return su.Error
function answers.error(answer, template, url)
  local source = template.settings.provider
  local head, body = answer.head or "", answer.body or ""
  local rule = source.rules[answer.rule] or {}
  local target_status = target_status_of(answer, source, rule)
  local is_bad_page = answer.kind == "unexpected" or answer.code == errors.CHALLENGE
  local detail, message
  if not (target_status or is_bad_page) then
    detail, message = read_detail(body)
  end
  message = message or answer.message or core.header(head, source.headers.note)
  if not message and target_status then
    message = "the target answered " .. target_status
  elseif not message then
    message = answer.code or ("the API answered " .. answer.status)
  end
  if type(detail) == "string" and not message:find(detail:sub(1, 100), 1, true) then
    message = message .. ": " .. detail:sub(1, 400)
  end
  return errors.new {
    kind = answer.kind,
    message = message,
    hint = hint_for(answer, template, rule),
    time = answer.fetched and dates.format(answer.fetched),
    status = answer.status,
    target_status = target_status,
    code = answer.code,
    url = url,
    provider = source.name,
    route = template.route,
    params = options.merge(template:shown()),
    request_id = answer.request_id or is_bad_page and core.header(head, source.headers.request_id) or nil,
    retry_after = answer.retry_after,
    billed = not source.free and answer.billed,
    cached = answer.cached,
    sent = answer.sent or false,
    retryable = is_retryable(answer, template, rule),
    escalate = rule.escalate or is_bad_page and not template.acts or nil,
    outage = answer.outage,
    recommended_endpoint = core.header(head, source.headers.recommended_endpoint),
    detail = detail,
    body = answer.sent and answer.body or nil,
    headers = head ~= "" and parse_headers(head) or nil,
  }
end

return answers
