-- su-lua sim: the simulator, as a server.

local EXIT_USAGE, EXIT_INTERRUPTED = 2, 130

local NUMBER_FLAGS = {
  { "port", "N", "Port on 127.0.0.1; 0 picks a free one (default: 8640)." },
  { "limit", "N", "Requests in flight (default: 25)." },
  { "latency", "SECONDS", "Mean time to an answer (default: 0.05)." },
  { "spread", "F", "Latency is uniform in mean * (1 +/- F) (default: 0.5)." },
  { "seed", "N", "Seed of latencies, failures and search results (default: 1)." },
  { "fail", "FRACTION", "Share of attempts that fail (default: 0)." },
  { "block_share", "FRACTION", "Share of attempts that meet a passing block, on any route (default: 0)." },
  { "credits", "N", "Credits until the quota is spent (default: no quota)." },
  { "ban_after", "N", "Failures in 10 seconds that bring a ban; 0 is never (default: 100)." },
  { "ban_seconds", "SECONDS", "Length of a ban (default: 180)." },
  { "outage_after", "SECONDS", "Time until the outage (default: 0)." },
  { "outage_seconds", "SECONDS", "Length of the outage (default: 75)." },
  { "plugin_limit", "N", "Requests in flight at each plugin (default: no limit)." },
  { "page_bytes", "N", "Size of a generated page (default: 2000)." },
  { "large_body_bytes", "N", "Size past which an envelope links to its body (default: 5 MiB)." },
}

local function hint(url, key)
  local lines = { "To use it:" }
  for _, dialect in ipairs(require("su.sim.dialects").ALL) do lines[#lines + 1] = "  export " .. dialect.environment end
  lines[#lines + 1] = "Its counts are at $url/_sim/stats\n"
  return (table.concat(lines, "\n"):gsub("%$(%l+)", { url = url, key = key }))
end

local function define(command)
  for _, flag in ipairs(NUMBER_FLAGS) do
    command:option("--" .. flag[1]:gsub("_", "-"), flag[3]):argname(flag[2])
  end
  command:option("--error", "An error that --fail draws from; repeatable."):argname("NAME"):count("*")
  command:option("--outage", "An outage: the error that every call gets, or refused."):argname("NAME")
  command:option("--blocked-site", "A site that blocks every request; repeatable."):argname("SITE"):count("*")
  command:option("--sites", "Settings for single sites, such as their difficulty."):argname("JSON")
  command:option("--plan", "The plan, by its name at the vendor."):argname("NAME")
  command:flag("--ban-refuses", "A ban refuses connections.")
  command:option("--pages", "Serve the saved pages in this folder."):argname("DIR")
  command:flag("--until-stdin-closes", "Exit when standard input ends.")
end

local function number_or_text(text)
  return tonumber(text) or text
end

local function run(args)
  local key = os.getenv("SU_SIM_KEY")
  ---@type table<string, any>
  local options = {
    key = key, errors = args.error, pages = args.pages, plan = args.plan,
    outage = args.outage, blocked_sites = args.blocked_site, ban_refuses = args.ban_refuses,
    sites = args.sites and (require("su.sim.json").decode_object(args.sites) or args.sites),
  }
  for _, flag in ipairs(NUMBER_FLAGS) do
    options[flag[1]] = number_or_text(args[flag[1]])
  end

  -- Loaded only now, so that the other commands start without libevent.
  local sim, problem = require("su.sim.simulator").listen(options)
  if not sim then
    io.stderr:write("su-lua sim: ", problem, "\n")
    return EXIT_USAGE
  end
  io.stdout:write("listening on ", sim.url, "\n")
  io.stdout:flush()
  if not args.until_stdin_closes then
    io.stderr:write(hint(sim.url, key and '"$SU_SIM_KEY"' or sim.settings.key))
  end
  return sim:run(args.until_stdin_closes) and EXIT_INTERRUPTED or 0
end

return { define = define, run = run }
