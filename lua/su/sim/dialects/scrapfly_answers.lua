-- Scrapfly's answers: its envelope, its flat errors, and the target's own answer for `proxified_response`.

local answers = require "su.sim.answers"
local errors = require "su.sim.dialects.scrapfly_errors"
local files = require "su.sim.files"
local formats = require "su.sim.formats"
local json = require "su.sim.json"
local media = require "su.sim.media"
local native = require "su.native.sim"
local web = require "su.sim.web"

local JSON_TYPE = "application/json; charset=utf-8"
local RETRY_SECONDS = 5

local CONVERTERS = { markdown = formats.markdown, text = formats.text, json = formats.json }

local function envelope(call, result, credits)
  local params = call.params
  return json.encode {
    config = {
      url = params.url, method = call.method, render_js = params.render_js == "true", asp = params.asp == "true",
      country = params.country or json.null, format = params.format or "raw", original_api_query_params = call.query,
    },
    context = { url = params.url, cost = { total = credits, details = json.list {} } },
    result = result,
  }
end

local function describe(row, detail)
  return {
    code = row.code, http_code = row[1], message = detail and row[2] .. ": " .. detail or row[2],
    retryable = row.retryable == true, links = {},
  }
end

local function add_reject_headers(answer, row)
  local headers = answer.headers
  headers["X-Scrapfly-Reject-Code"] = row.code or row[1]
  headers["X-Scrapfly-Reject-Description"] = row[2]
  headers["X-Scrapfly-Reject-Retryable"] = tostring(row.retryable == true)
  headers["X-Scrapfly-Reject-Id"] = answers.new_id()
  if row.retryable and row[1] == 422 then headers["Retry-After"] = RETRY_SECONDS end
  return answer
end

-- Returns the envelope's `format` and `content`.
local function pack(call, settings, content_type, body)
  local is_text = formats.is_text(content_type)
  if is_text then body = formats.to_utf8(body) end
  if settings and #body > settings.large_body_bytes then
    return is_text and "clob" or "blob", files.add(call, settings, "application/octet-stream", body)
  end
  if is_text then return "text", body end
  return "binary", native.to_base64(body)
end

local function screenshots(page, call, settings)
  local taken = {}
  for param in pairs(call.params) do
    local name = param:match("^screenshots%[(.+)%]$")
    if name then taken[name] = { url = files.add(call, settings, "image/png", media.png(page.body)) } end
  end
  return next(taken) and taken or json.null
end

local scrapfly_answers = {}

---A target's failure is a 200 too.
---@param page su.sim.Page
---@param call su.sim.Call
---@param price integer
---@param settings? su.sim.Settings without them, the answer links to no file
---@return su.sim.Answer
function scrapfly_answers.relay(page, call, price, settings)
  local status = page.status
  local failure = status >= 400 and errors.BAD_UPSTREAM_RESPONSE
  local credits = (status == 403 or status == 429 or status >= 500) and 0 or price
  local content_type, body = page.type, status == 204 and "" or page.body
  local convert = not failure and CONVERTERS[call.params.format]
  if convert then content_type, body = convert(page) end

  local answer
  if call.params.proxified_response == "true" then
    answer = answers.new(status, content_type, body, credits)
    for name, value in pairs(page.headers or {}) do answer.headers[name] = value end
  else
    local format, content = pack(call, settings, content_type, body)
    answer = answers.new(200, JSON_TYPE, envelope(call, {
      content = content, format = format, content_type = content_type, size = #body, status_code = status,
      url = page.url, response_headers = web.headers(page), success = not failure,
      error = failure and describe(failure) or json.null,
      screenshots = settings and screenshots(page, call, settings) or json.null,
    }, credits), credits)
  end
  if not failure then return answer end
  answer.failed = true
  return add_reject_headers(answer, failure)
end

---@param name string
---@param price integer
---@param detail string?
---@param call su.sim.Call
---@return su.sim.Answer
function scrapfly_answers.failure(name, price, detail, call)
  local row = errors[name]
  if row.target then return scrapfly_answers.relay(web.error_page(call, row.target, detail), call, price) end
  local described = describe(row, detail)
  local body
  if row.flat then
    body = json.encode {
      http_code = row[1], reason = row[2], message = described.message, error_id = answers.new_id(), code = row.code,
    }
  else
    body = envelope(call, {
      content = "", format = "text", content_type = "text/plain", size = 0, status_code = json.null,
      url = call.params.url, response_headers = {}, success = row.refusal and json.null or false, error = described,
    }, row.billed and price or 0)
  end
  return add_reject_headers(answers.failure(row, JSON_TYPE, body, price), row)
end

return scrapfly_answers
