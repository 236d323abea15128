--- su-lua fetch: a crawl with one handler, which writes each page, or fields of it.
local Account = require "su.request.account"
local Client = require "su.client"
local Feeder = require "su.crawl.feeder"
local flags = require "su.cli.flags"
local input = require "su.crawl.input"
local native = require "su.native.os"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local recipes = require "su.job.recipe"
local records = require "su.cli.records"
local scheduler = require "su.runtime.scheduler"
local session = require "su.cli.session"
local messages = require "su.util.messages"
local stores = require "su.store.store"

local command = {}

---@param parser table
function command.define(parser)
  parser:argument("url", "URLs to fetch."):args("*")
  flags.define(parser, "fetch", "client", "output", "job")
end

--- The command line's URLs, then the file's. The first is read now, so that a bad file is refused before any work.
---@param args table
---@return function|string[]
local function open_sources(args)
  if not args.input then
    return args.url
  end
  local rows = input.open(args.input, {
    column = args.column, sheet = args.sheet, url_template = args.url_template, param_columns = args.param_column,
  })
  if args.input ~= "-" then
    args.url[#args.url + 1] = rows()
  end
  local index = 0
  local function next_source()
    index = index + 1
    return args.url[index] or rows()
  end
  Feeder.sources[next_source] = Feeder.sources[rows]
  return next_source
end

---@param args table
local function check_files(args)
  if not args.input and not args.url[1] and not stores.is_url(args.store) then
    options.misuse("give URLs, or a list of them with -i FILE")
  elseif not args.input and (args.url_template or args.sheet or args.param_column[1]) then
    options.misuse("--url-template, --sheet and --param-column are for the columns of -i FILE")
  end
  for _, written in ipairs { "output", "report", "log" } do
    local kind, _, inode = native.stat(args[written] or "")
    if kind == "file" and inode == select(3, native.stat(args.input or "")) then
      options.misuse(("the %s would overwrite the input"):format(written))
    end
  end
end

--- A worker that only helps makes the records that the job has. Whatever keeps it from seeing the job shows later.
---@param args table
local function adopt_fields(args)
  pcall(require("su.job.reader").with, nil, args.store, function(reader)
    records.adopt(args, require("su.json").decode(reader.store:note("recipe") or "[]"))
  end)
end

---@param args table
---@param process su.Process
---@return integer
function command.run(args, process)
  return outcome.of(function()
    check_files(args)
    if not (args.input or args.url[1] or args.select[1] or args.extract) then
      adopt_fields(args)
    end
    local run = flags.start_run(args, process, { command = "fetch", recipe = records.words(args) })
    local client = Client.new(run, { key = args.dry_run and "never-sent" or nil })
    local template = client:prepare("fetch")
    if template.problem then
      options.misuse(template.problem)
    end
    local recipe, fields = records.recipe(args, template)
    input.check_params(client, args.param_column)
    if args.dry_run then
      return require("su.cli.dry_run")(open_sources(args), client)
    end
    Account.of(client.settings) -- the engine starts OpenSSL while the files are being opened
    local sources = open_sources(args)
    client:cache()
    return session.run(run, args, process, function()
      recipes.run(run, options.merge(recipe, { name = "fetch", client = client, start = sources }))
      for _, warning in ipairs(fields and not run.stops.mistake and fields:warnings() or {}) do
        scheduler.report(messages.printable(warning))
      end
    end)
  end)
end

return command
