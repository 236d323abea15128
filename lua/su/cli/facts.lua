--- What `show` and `shell` say about a page or a failure.
local age = require "su.util.age"
local json = require "su.json"
local messages = require "su.util.messages"
local saved = require "su.request.saved"

local facts = {}

local BILLED = { [true] = "billed", [false] = "not billed", maybe = "possibly billed" }

local MOST_OTHERS = 10

---@param failure su.Failure|su.Error
---@return string
function facts.of_failure(failure)
  local known = {}
  known[#known + 1] = failure.request_id and "request " .. failure.request_id
  known[#known + 1] = BILLED[failure.billed]
  return ("%s: %s%s"):format(failure.kind, failure.message, known[1] and " (" .. table.concat(known, ", ") .. ")" or "")
end

---@param page su.Page
---@param is_unpriced? boolean
---@return string
function facts.of_page(page, is_unpriced)
  local known = {}
  known[#known + 1] = page.status and ("HTTP %d"):format(page.status)
  known[#known + 1] = page.content_type
  known[#known + 1] = #page.body .. " bytes"
  known[#known + 1] = page.final_url ~= page.url and "from " .. page.final_url or nil
  known[#known + 1] = page.route and "route " .. page.route
  known[#known + 1] = not is_unpriced and (page.credits == 1 and "1 credit" or ("%.14g credits"):format(page.credits))
    or nil
  known[#known + 1] = page.request_id and "request " .. page.request_id
  return messages.printable(table.concat(known, ", "))
end

---@param found su.Found With a result.
---@param others table[] The parameters of the job's other pages for the URL.
---@param url string
---@return string[] lines
function facts.of_found(found, others, url)
  local result = found.result --[[@as su.Result]]
  local page = saved.page(result, found.link and found.link.url or url)
  local known = { facts.of_page(page, not result.answer.credits) }
  known[#known + 1] = result.answer.fetched and age.describe(os.time() - result.answer.fetched) .. " old"
  known[#known + 1] = found.is_earlier and "from the last whole round" or nil
  local lines = { table.concat(known, ", ") }
  local failure = found.failure or result.err
  if failure then
    table.insert(lines, messages.printable("it failed with " .. facts.of_failure(failure)))
  end
  if others[1] then
    local listed = {}
    for index = 1, math.min(#others, MOST_OTHERS) do
      listed[index] = json.encode(others[index])
    end
    local text = "this one was asked for with %s; -p NAME=VALUE chooses among %d more: %s"
    text = text:format(json.encode(found.params or {}), #others, table.concat(listed, " "))
    table.insert(lines, messages.printable(text))
  end
  return lines
end

return facts
