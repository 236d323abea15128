--- The pages that a test gives. They stand in for a job's kept answers, so no request gets as far as being sent.
local Purchases = require "su.request.purchases"
local answers = require "su.request.answer"
local errors = require "su.errors"
local identity = require "su.request.identity"
local messages = require "su.util.messages"
local options = require "su.util.options"
local saved = require "su.request.saved"

--- One of `body`, `file`, `job` and `error`.
---@class su.TestPage: su.SavedPage
---@field file? string It may be gzipped.
---@field job? string The output or the store of a job that has the page.
---@field error? string The kind of the error with which the request fails.

---@class su.TestPages: su.Answers, su.Context
---@field private given table<string, su.TestPage> By the identity of their URLs.
---@field private job? string Has the others.
---@field private asked integer How many requests there have been.
local Pages = {}
Pages.__index = Pages

local TERMS = { buys_nothing = true, is_final = true }

Pages.TYPES = {
  body = "string", file = "string", job = "string", error = "string", status = "count", content_type = "string",
  final_url = "string", headers = "table",
}

---@param given? table<string, string|su.TestPage>
---@param job? string
---@return su.TestPages
function Pages.new(given, job)
  local self = setmetatable({ given = {}, job = job, asked = 0, purchases = Purchases.new(), terms = TERMS }, Pages)
  for url, page in pairs(given or {}) do
    page = type(page) == "string" and { body = page } or page
    options.check("a page of su.test", page --[[@as table]], Pages.TYPES)
    self.given[identity.of_link(tostring(url))] = page --[[@as su.TestPage]]
  end
  return self
end

---@param job string
---@param url string
---@return su.Found
function Pages.find_in_job(job, url)
  local found
  require("su.job.reader").with(job, nil, function(reader)
    found = reader:find(url)
    if not (found and found.result) then
      options.misuse(messages.printable(url .. " " .. reader:why_none(found)))
    end
  end)
  return found
end

--- A job's unexpected page is checked anew, as its next run would.
---@param result su.Result
---@return su.Result
function Pages.as_it_came(result)
  if result.answer.kind ~= "unexpected" then
    return result
  end
  return { answer = answers.without_fault(result.answer), source = result.source, attempts = result.attempts }
end

---@param page su.TestPage
---@param url string
---@return su.Result
function Pages.result_of(page, url)
  if page.error then
    if not errors.kinds[page.error] then
      options.misuse(messages.unknown("error kind", page.error, errors.kinds))
    end
    local err = errors.new { kind = page.error, message = "as the test says", status = page.status, body = page.body }
    return { answer = {}, attempts = 1, err = err }
  elseif page.body then
    return saved.result(page)
  elseif page.file then
    return saved.result(options.merge(saved.read(page.file), page))
  elseif page.job then
    return Pages.as_it_came(Pages.find_in_job(page.job, url).result)
  end
  return options.misuse(("su.test has no page for %s; give a body, a file or a job, in `pages` if the recipe asks for"
    .. " it itself"):format(messages.printable(url))) --[[@as su.Result]]
end

--- A place for a request that is to end with this result.
---@param result su.Result
---@return su.Ref
function Pages:ref_to(result)
  self.asked = self.asked + 1
  return { answers = self, key = tostring(self.asked), result = result }
end

function Pages:ref(_, template, subject)
  subject = subject or template.name
  return self:ref_to(Pages.result_of(self.given[identity.of_link(subject)] or { job = self.job }, subject))
end

function Pages.get(_, ref)
  return ref.result
end

--- A sitemap's requests get their pages here too.
function Pages:side_scope()
  return self
end

local function do_nothing() end

Pages.expect, Pages.put, Pages.finish = do_nothing, do_nothing, do_nothing
Pages.emit, Pages.stop, Pages.is_patient = do_nothing, do_nothing, do_nothing

return Pages
