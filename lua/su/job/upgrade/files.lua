--- Turns the files that releases up to 0.2.0 kept for a job into its folder. The folder is built beside them, and they
--- are not touched until it is whole. So after a kill the next run either begins again or only clears up.
local Database = require "su.util.database"
local FORMAT = require "su.store.file.format"
local Journal = require "su.formats.journal"
local Old = require "su.job.upgrade.old_job"
local Output = require "su.formats.output"
local json = require "su.json"
local native = require "su.native.os"
local options = require "su.util.options"
local remove_folder = require "su.util.remove_folder"

local upgrade = {}

--- What an old job had beside its database, after that one's name.
local SIDE_FILES = { "-wal", "-shm", "-inbox2", "-old", "-old-wal", "-old-shm", "", "-inbox" }

--- Where an old job had a new round while that was being built.
---@class su.OldLayout
---@field store string
---@field round_store string
---@field output? string The file that has the records: for a folder, its index.
---@field bodies? string The output, if it is a folder.
---@field round_folder? string
---@field round_output? string
---@field scratch? string A folder for copies of the databases, since SQLite writes even to one that it only reads.

---@param path string
---@param output? string
---@return su.OldLayout
local function layout_of(path, output)
  local layout = { store = path, round_store = path .. "-round", output = output }
  if output and Output.is_folder(output) then
    layout.bodies = output:gsub("/+$", "")
    layout.output, layout.round_folder = layout.bodies .. "/index.jsonl", layout.bodies .. "/.job-round"
    layout.round_output = layout.round_folder .. "/index.jsonl"
  elseif output then
    layout.round_folder = output .. ".job-round"
    layout.round_output = layout.round_folder .. "/" .. output:match("[^/]*$")
  end
  if output and native.stat(layout.round_store) ~= "file" then
    layout.round_store = layout.bodies and layout.round_folder .. "/.job" or layout.round_output .. ".job"
  end
  return layout
end

--- The first of these files that has content.
---@param ... string
---@return string?
local function first_present(...)
  for _, path in ipairs { ... } do
    local kind, size = native.stat(path)
    if kind == "file" and size > 0 then
      return path
    end
  end
end

---@param database string
---@param folder string
---@return string copy
local function copy_database(database, folder)
  local copy = folder .. "/" .. native.random_hex(8)
  for _, ending in ipairs(native.stat(database .. "-wal") and { "", "-wal" } or { "" }) do
    local from, to = assert(io.open(database .. ending, "rb")), assert(io.open(copy .. ending, "wb"))
    for block in from:lines(2 ^ 20) do
      assert(to:write(block))
    end
    from:close()
    assert(to:close())
  end
  return copy
end

---@param layout su.OldLayout
---@param database string
---@param output? string
---@param ... string Other places where its journal may have been moved to.
---@return su.OldJob?
local function open_old(layout, database, output, ...)
  return native.stat(database) == "file" and Old.open {
    database = database,
    copy = layout.scratch and copy_database(database, layout.scratch),
    inbox = database .. "-inbox",
    journal = output and first_present(output .. ".job-records", ...),
    bodies = { layout.round_folder, layout.bodies },
  } or nil
end

--- A --fresh that was killed counts if a page had come.
---@param layout su.OldLayout
---@return su.OldJob? job
---@return boolean is_fresh
local function open_main(layout)
  local store, output = layout.store, layout.output
  local is_on_trial, has_page = native.stat(store .. "-old") ~= nil, false
  for _, answer in ipairs(is_on_trial and Old.read_inbox(store .. "-inbox") or {}) do
    has_page = has_page or not answer.kind
  end
  local database = is_on_trial and not has_page and store .. "-old" or store
  return open_old(layout, database, output, output), has_page
end

--- A round that was being moved into place may have any of its files at either place.
---@param layout su.OldLayout
---@param is_promoted boolean
---@return su.OldJob?
local function open_round(layout, is_promoted)
  local own, final = layout.round_output, layout.output
  if not (own and is_promoted) then
    return open_old(layout, layout.round_store, own, own)
  end
  return open_old(layout, layout.round_store, own, Output.new(final).grows and own or final .. ".job-records", final)
end

---@param new su.Database
---@param name string
---@param value any
local function note(new, name, value)
  new:run("REPLACE INTO notes VALUES (0, ?, ?)", name, json.encode(value))
end

---@param new su.Database
---@param layout su.OldLayout
---@param main? su.OldJob
---@param round? su.OldJob
---@param is_fresh boolean
local function copy_jobs(new, layout, main, round, is_fresh)
  local state, output = { last = 2, dead = json.array() }, layout.output
  local is_promoted = round ~= nil and native.stat(layout.store .. "-promoting") ~= nil
  local fingerprint, stamp = output and Output.fingerprint(output), nil
  if is_promoted then
    state.current = (round --[[@as su.OldJob]]):copy_to(new, 2)
    stamp = { round = native.stat(layout.round_output or "") and 1 or 2, pages = 0, records = 0, own_records = 0 }
  elseif main then
    state.current = main:copy_to(new, 1)
    state.current.is_fresh, state.current.replaces = is_fresh or nil, is_fresh and fingerprint or nil
    stamp = fingerprint and not is_fresh and main:stamp_of(output --[[@as string]])
    state.refresh = round and round:note("follows") == main:note("started") and round:copy_to(new, 2) or nil
  end
  note(new, "rounds", state)
  if fingerprint and stamp then
    note(new, "wrote " .. fingerprint, stamp)
  end
  if is_promoted or main and main:note("follows") then
    note(new, "has previous", 1)
  end
end

---@param layout su.OldLayout
---@param folder string An empty one.
---@param must_be_whole? boolean Raises in place of leaving out pages that were only in the output.
local function build(layout, folder, must_be_whole)
  local is_promoted = native.stat(layout.store .. "-promoting") ~= nil
  local main, is_fresh = open_main(layout)
  local round = open_round(layout, is_promoted)
  local new = Database.open(folder .. "/state.db", FORMAT)
  local fine, problem = pcall(function()
    if must_be_whole and main and not (is_promoted or is_fresh) and main:has_lost_its_output() then
      options.misuse(("%s was changed or deleted, and held the only copy of its pages. Put it back as it was, or start"
        .. " again with --fresh."):format(layout.output or "the job's output"))
    end
    new:transaction(copy_jobs, new, layout, main, round, is_fresh)
  end)
  for _, part in pairs { new, main, round } do
    part:close()
  end
  if not fine then
    error(problem, 0)
  end
end

--- Each step can be repeated. A folder's new round may have bodies that its records still name.
---@param layout su.OldLayout
local function remove_old_files(layout)
  for _, name in ipairs(layout.bodies and native.list(layout.round_folder) or {}) do
    if not (name:find("^%.") or name:find("^index%.jsonl")) then
      os.rename(layout.round_folder .. "/" .. name, layout.bodies .. "/" .. name)
    end
  end
  if layout.output then
    remove_folder(layout.round_folder)
    for _, ending in ipairs { ".job-records", ".job-new", ".job-records.job-new", ".job-part" } do
      os.remove(layout.output .. ending)
    end
  end
  os.remove(layout.store .. "-promoting")
  for _, ending in ipairs(SIDE_FILES) do
    os.remove(layout.store .. "-round" .. ending)
    if ending ~= "-inbox" then
      os.remove(layout.store .. ending)
    end
  end
end

---@param layout su.OldLayout
---@param is_fresh? boolean
local function convert(layout, is_fresh)
  local folder = layout.store .. "-upgrade"
  if not native.stat(folder .. "/whole") then
    remove_folder(folder)
    assert(native.mkdir(folder, true))
    local fine, problem = pcall(build, layout, folder, not is_fresh)
    if not fine then
      remove_folder(folder)
      error(problem, 0)
    end
    native.create_private(folder .. "/whole")
  end
  remove_old_files(layout)
  assert(os.rename(folder, layout.store))
  os.remove(layout.store .. "/whole")
end

--- The first file of the inbox was the job's lock, so no run of an earlier release is at work meanwhile.
---@param path string
---@param output su.Output
---@param is_fresh? boolean
function upgrade.convert(path, output, is_fresh)
  local had_inbox = native.stat(path .. "-inbox") ~= nil
  local lock = Journal.open(path .. "-inbox", output.path or path, true)
  local fine, problem = true, nil
  if native.stat(path) ~= "folder" then
    fine, problem = pcall(convert, layout_of(path, output.path), is_fresh)
  end
  if fine or not had_inbox then
    os.remove(lock.path)
  end
  lock:close()
  if not fine then
    error(problem, 0)
  end
end

--- Converts the job into a temporary folder, for one who only reads it.
---@param path string
---@param output? string
---@return string folder
---@return boolean is_temporary
function upgrade.copy(path, output)
  if native.stat(path .. "-upgrade/whole") then
    return path .. "-upgrade", false
  end
  local folder = os.tmpname()
  os.remove(folder)
  assert(native.mkdir(folder, true))
  local fine, problem = pcall(build, options.merge(layout_of(path, output), { scratch = folder }), folder)
  if not fine then
    remove_folder(folder)
    error(problem, 0)
  end
  return folder, true
end

return upgrade
