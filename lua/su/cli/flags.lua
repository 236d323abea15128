--- The flags that several commands share, and what they set.
local BUILT_IN = require "su.providers"

local flags = {}

--- Each is its spelling, the name of its value if it takes one, and its help.
local GROUPS = {
  client = {
    { "--provider", "NAME", table.concat(BUILT_IN, ", ") .. ", direct, or FILE.lua (default: by the key)." },
    { "--plan", "NAME", "Your plan, which sets the limit." },
    { "--concurrency", "N", "The limit itself. With neither, it is found." },
    { "-p --param", "NAME=VALUE", "A parameter of the vendor's; repeatable.", many = true },
    { "--extra", "NAME=VALUE", "A parameter to send unchecked; repeatable.", many = true },
    { "--routes", "LIST", "The ways that may be tried, such as direct,all; each site gets the cheapest that works." },
    { "--expect", "CSS", "What a good page has; any other is a failure." },
    { "--timeout", "SECONDS", "How long to wait for a request once it is sent." },
    { "--patience", "SECONDS", "How long to wait out an outage (default: 600)." },
    { "--per-site", "N", "Requests in flight at each site (default: no limit; direct: 2)." },
    { "--delay", "SECONDS", "Time between the requests to each site (default: none; direct: 0.25)." },
    { "--policy", "FILE", "A Lua file that returns the retry policy." },
    { "--max-credits", "N", "Never spend more than this." },
    { "--cache", "FILE", "Keep good answers here, and reuse them." },
    { "--cache-age", "SECONDS", "Buy a cached page again once it is this old." },
    { "--gate", "URL", "Where slots are counted: machine (default), process, or redis://HOST:PORT." },
    { "--base-url", "URL", "The API's address." },
    { "--cacert", "FILE", "Certificates to trust in place of the system's." },
    { "--http", "1.1|2", "The protocol (default: 2 above 100 slots)." },
    { "--allow-private", nil, "Direct: also fetch from loopback and private addresses." },
    { "--no-robots", nil, "Direct: ignore robots.txt." },
    { "--user-agent", "TEXT", "Direct: what sites are told (default: su-lua/VERSION)." },
    { "--sim", nil, "Rehearse against the simulator: no key, no cost." },
  },
  fetch = {
    { "-i --input", "FILE", "A list of URLs: text, CSV, TSV, JSON, JSON Lines or .xlsx; - is standard input." },
    { "--sheet", "NAME", "Which sheet of the workbook." },
    { "--column", "NAME", "The input's column that holds the URLs." },
    { "--url-template", "URL", "Make the URLs from columns, as in https://shop.test/p/{item}." },
    { "--param-column", "NAME", "A column with a vendor's parameter, or PARAMETER=COLUMN; repeatable.", many = true },
    { "--select", "NAME=CSS", "A field in place of the body; CSS@href takes an attribute; repeatable.", many = true },
    { "--extract", "product", "Write the product's name, price and more in place of the body." },
    { "--dry-run", nil, "Only count the URLs, and say the most that they can cost." },
  },
  output = {
    { "-o --output", "FILE", "A .jsonl, .jsonl.gz, .json, .csv, .xlsx or .db file, or FOLDER/ (default: print)." },
    { "--store", "URL", "The job: a folder (default: beside the output), or redis://HOST:PORT#JOB." },
  },
  job = {
    { "--fresh", nil, "Buy everything again; the output and its job go when the first new page comes." },
    { "--refresh", "AGE", "Start a new round once the last is older than this: 90s, 20h, 7d." },
    { "--max-pages", "N", "Stop after so many pages, to try a job out; the next run goes on." },
    { "--keep-going", nil, "Go on although the first pages look wrong, or a round has lost most of its rows." },
    { "--keep-pages", nil, "Keep each page, so that a change costs nothing (default, except in Redis)." },
    { "--no-keep-pages", nil, "Drop each page once its record is made, to save disk space." },
    { "--replay", nil, "Run the handlers over the kept pages and write the output anew; buys nothing." },
    { "--retry-failed", nil, "Try failures again; billed ones only if the parameters have changed." },
    { "--refetch-failed", nil, "Buy every failure again, billed ones and those of handlers too." },
    { "--report", "FILE.html", "Write a page with charts of the run." },
    { "-v --verbose", nil, "Show a line for each attempt." },
    { "--log", "FILE", "Add a line for each attempt to this file." },
    { "-q --quiet", nil, "Show no progress and no summary." },
  },
}

flags.groups = GROUPS

---@type table<string, true>
local takes_value = {}

--- The flags of `run`, by each spelling.
---@type table<string, true>
flags.known = {}

for name, group in pairs(GROUPS) do
  for _, flag in ipairs(group) do
    for spelling in flag[1]:gmatch("%S+") do
      takes_value[spelling] = flag[2] and true
      flags.known[spelling] = name ~= "fetch" or nil
    end
  end
end

--- Where the flags end: at the first word that is neither a flag nor a flag's value, or at `stop`.
---@param words string[]
---@param stop? string
---@return integer
function flags.skip(words, stop)
  local index = 1
  while words[index] and words[index]:find("^%-.") and words[index] ~= stop do
    index = index + (takes_value[words[index]] and 2 or 1)
  end
  return index
end

---@param parser table
---@param ... string The groups.
function flags.define(parser, ...)
  for _, name in ipairs { ... } do
    for _, flag in ipairs(GROUPS[name]) do
      if flag[2] then
        parser:option(flag[1], flag[3]):argname(flag[2]):count(flag.many and "*" or "0-1")
      else
        parser:flag(flag[1], flag[3])
      end
    end
  end
end

---@param message string
local function misuse(message)
  require("su.util.options").misuse(message)
end

---@param assignments string[]
---@return table?
local function read_pairs(assignments)
  local values = {}
  for _, assignment in ipairs(assignments) do
    local name, value = assignment:match("^([^=]+)=(.*)$")
    if not name then
      misuse(("a parameter is written NAME=VALUE, not %q"):format(assignment))
    end
    values[name] = value
  end
  return next(values) and values or nil
end

flags.read_pairs = read_pairs

---@param path string
---@return su.Policy|false
local function load_policy(path)
  local chunk, problem = loadfile(path, "t")
  ---@type any
  local policy = chunk and chunk()
  if type(policy) ~= "function" and policy ~= false then
    misuse(problem or path .. " must return a retry function, or false")
  end
  return policy
end

--- A file of the user's is loaded, and stands for the name that it gives.
---@param word? string
---@return string?
function flags.provider_named(word)
  return word and word:find("%.lua$") and require("su.request.provider").load(word).name or word
end

---@param args table
---@param process su.Process
---@return { url: string, key: string }
local function start_simulator(args, process)
  local provider = require "su.request.provider"
  local limit = tonumber(args.concurrency) or args.plan and provider.slots(provider.find(args.provider), args.plan)
  local url = process.start_simulator("--port", "0", "--limit", tostring(limit or 400)):match("http://%S+")
  return {
    url = url or error("the simulator did not start", 0),
    key = os.getenv("SU_SIM_KEY") or "sim-key-0000",
  }
end

---@param args table
---@return su.JobOptions
local function job_flags(args)
  if args.keep_pages and args.no_keep_pages then
    misuse("give --keep-pages or --no-keep-pages, and not both")
  end
  local given = { refresh = args.refresh and require("su.util.age").read(args.refresh, "refresh") }
  for _, name in ipairs { "output", "store", "fresh", "replay", "retry_failed", "refetch_failed", "keep_going" } do
    given[name] = args[name]
  end
  if args.keep_pages or args.no_keep_pages then
    given.keep_pages = args.keep_pages == true
  end
  return given
end

--- Enters a run in which the flags are the defaults of every client.
---@param args table
---@param process su.Process
---@param kind? su.JobOptions What the command says of its job, beside the flags.
---@return su.Run
function flags.start_run(args, process, kind)
  local options, settings = require "su.util.options", require "su.request.settings"
  args.provider = flags.provider_named(args.provider)
  ---@type table<string, any>
  local defaults = {
    provider = args.provider,
    plan = args.plan,
    params = read_pairs(args.param),
    extra = read_pairs(args.extra),
    routes = args.routes,
    expect = args.expect,
    cache = args.cache,
    gate = args.gate or settings.gate_for(args.store),
    base_url = args.base_url,
    cacert = args.cacert,
    http2 = args.http and args.http == "2",
    allow_private = args.allow_private,
    user_agent = args.user_agent,
  }
  if args.no_robots then
    defaults.robots = false
  end
  for _, name in ipairs { "concurrency", "timeout", "max_credits", "cache_age", "patience", "per_site", "delay" } do
    defaults[name] = tonumber(args[name]) or args[name]
  end
  if args.http and args.http ~= "1.1" and args.http ~= "2" then
    misuse("--http takes 1.1 or 2")
  end
  settings.check(defaults)
  local max_pages = tonumber(args.max_pages) or args.max_pages
  options.check("su-lua", { max_pages = max_pages }, { max_pages = "count" })
  local run = require("su.runtime.run").new {
    defaults = defaults,
    job_flags = options.merge(job_flags(args), kind),
    replay = args.replay,
    max_pages = max_pages,
    budget = defaults.max_credits and require("su.request.budget").new(defaults.max_credits),
    simulator = args.sim and start_simulator(args, process),
    log = (args.verbose or args.log) and require("su.cli.log").open(args.verbose, args.log),
  }
  run:enter() -- before the policy is loaded, since it may make clients
  if args.policy then
    defaults.retry = load_policy(args.policy)
  end
  if (defaults.gate or ""):find("://") then
    require("su.runtime.redis").connect(defaults.gate):check_access()
  end
  return run
end

return flags
