--- su-lua show: a job's failures, or one of its pages.
local Reader = require "su.job.reader"
local facts = require "su.cli.facts"
local flags = require "su.cli.flags"
local json = require "su.json"
local messages = require "su.util.messages"
local native = require "su.native.os"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local saved = require "su.request.saved"
local scheduler = require "su.runtime.scheduler"
local summary = require "su.cli.summary"

local command = {}

---@param parser table
function command.define(parser)
  parser:argument("words", "The job's output, in place of -o; then the URL of the page to print.")
    :args("0-2"):argname { "FILE", "URL" }
  flags.define(parser, "output")
  parser:option("-p --param", "Only a page that was asked for with this; repeatable."):argname("NAME=VALUE"):count("*")
  parser:flag("--json", "List the failures as JSON Lines.")
end

---@param ... string
local function write(...)
  local written, problem = native.write(io.stdout, { ... })
  if not written then
    error("cannot write standard output: " .. problem, 0)
  end
end

---@param reader su.JobReader
---@param as_json? boolean
local function list_failures(reader, as_json)
  local count = 0
  reader:failures(function(failure)
    count = count + 1
    local line = as_json and json.encode {
      url = failure.url, kind = failure.kind, message = failure.message, hint = failure.hint,
      request_id = failure.request_id, billed = failure.billed,
    }
    write(messages.printable(line or (failure.url or "-") .. "  " .. facts.of_failure(failure)), "\n")
  end)
  if count == 0 then
    scheduler.report("no failures: " .. summary.counts(reader.store:status()))
  end
end

---@param page su.Page
---@return string
local function for_terminal(page)
  if require("su.html.sniff").is_binary(page.body, page.content_type) then
    options.misuse("the page is not text; send it to a file with >")
  end
  return messages.printable_lines(page:text():gsub("\r\n", "\n"):gsub("\n$", "")) .. "\n"
end

---@param reader su.JobReader
---@param url string
---@param params? table
local function print_page(reader, url, params)
  local found, others = reader:find(url, params)
  local result = found and found.result
  if not (found and result) or result.answer.kind and (result.answer.body or "") == "" then
    local why = params and not found and "is not in the job with those parameters" or reader:why_none(found)
    return options.misuse(url .. " " .. why)
  end
  for _, line in ipairs(facts.of_found(found, others, url)) do
    scheduler.report(line)
  end
  local page = saved.page(result, url)
  write(native.terminal_width(io.stdout) and for_terminal(page) or page.body)
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    local words = args.words
    local output = args.output
    if words[2] or words[1] and not (output or args.store or words[1]:lower():find("^https?://")) then
      output = not output and table.remove(words, 1) or options.misuse("show takes one job and one URL")
    end
    Reader.with(output, args.store, function(reader)
      if words[1] then
        return print_page(reader, words[1], flags.read_pairs(args.param))
      end
      list_failures(reader, args.json)
    end)
  end)
end

return command
