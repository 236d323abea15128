--- Which round of a job a run is in. A round is a number and a start time. The job has one that its output is made
--- from, and perhaps others that are to take its place: that of --refresh once it is whole, that of --fresh at its
--- first page.
local json = require "su.json"

---@class su.Round
---@field number integer
---@field started number
---@field is_whole? boolean A run has come to its end.
---@field is_barren? boolean A run has come to its end with no page.
---@field is_fresh? boolean
---@field replaces? string The fingerprint of the file that --fresh was given leave to replace.

---@class su.RoundState
---@field last integer The highest number that a round has had.
---@field current? su.Round
---@field refresh? su.Round
---@field fresh? su.Round
---@field dead integer[] Rounds that are yet to be deleted.

---@class su.Rounds
---@field round su.Round The one that this run is in.
---@field role "current"|"refresh"|"fresh" What that is now.
---@field is_new boolean This run has begun it.
---@field earlier? integer The round that a refresh follows.
---@field private store su.Store
local Rounds = {}
Rounds.__index = Rounds

---@param note? string
---@return su.RoundState
function Rounds.decode(note)
  return note and json.decode(note) or { last = 0, dead = json.array() }
end

---@param state su.RoundState
---@param role string
local function discard(state, role)
  state.dead[#state.dead + 1] = state[role] and state[role].number
  state[role] = nil
end

---@param state su.RoundState
---@param role string
local function promote(state, role)
  local round = state[role]
  state[role] = nil
  discard(state, "current")
  discard(state, "refresh")
  state.current = round
end

---@param state su.RoundState
---@param role string
local function begin(state, role)
  discard(state, role)
  state.last = state.last + 1
  state[role] = { number = state.last, started = os.time(), is_fresh = role == "fresh" or nil }
end

--- Edits the state, again if another worker has changed it meanwhile. The dead rounds stay noted until they are gone.
---@private
---@param edit fun(state: su.RoundState)
---@return su.RoundState
function Rounds:change(edit)
  local store = self.store
  local state
  repeat
    local seen = store:job_note("rounds")
    state = Rounds.decode(seen)
    edit(state)
    local note = json.encode(state)
  until note == seen or store:swap_job_note("rounds", note, seen or false)
  local dead = state.dead[1]
  if dead then
    store:drop_round(dead)
    return self:change(function(later)
      if later.dead[1] == dead then
        table.remove(later.dead, 1)
      end
    end)
  end
  return state
end

--- A worker goes where the others are. A refresh that has only failures would never try them again, so it begins anew.
---@param state su.RoundState
---@param store su.Store
---@param given su.JobOptions
---@return "current"|"refresh"|"fresh" role
---@return boolean begins
local function choose(state, store, given)
  local function is_due(round)
    return given.refresh ~= nil and os.time() - round.started >= given.refresh
  end
  if store:has_company() and (state.fresh or state.refresh) then
    return state.fresh and "fresh" or "refresh", false
  elseif given.fresh then
    return "fresh", true
  elseif not state.current then
    return "current", true
  elseif given.replay or not given.refresh then
    return "current", false
  elseif state.refresh then
    return "refresh", state.refresh.is_barren == true and is_due(state.refresh)
  end
  local begins = state.current.is_whole == true and is_due(state.current)
  return begins and "refresh" or "current", begins
end

--- Enters the round that the options ask for. First it settles a --fresh that was killed.
---@param store su.Store
---@param given su.JobOptions
---@param fingerprint? string Of the output.
---@return su.Rounds
function Rounds.open(store, given, fingerprint)
  local self = setmetatable({ store = store }, Rounds)
  local state = self:change(function(state)
    if state.fresh and not store:has_company() then
      (store:has_page(state.fresh.number) and promote or discard)(state, "fresh")
    end
    self.role, self.is_new = choose(state, store, given)
    if self.is_new then
      begin(state, self.role)
      state[self.role].replaces = given.fresh and fingerprint or nil
    end
    self.round = state[self.role]
  end)
  self.earlier = self.role == "refresh" and state.current.number or nil
  store:enter(self.round.number)
  return self
end

--- Makes this run's round the one that the output is made from, and deletes the ones before it.
function Rounds:promote()
  if self.role ~= "current" then
    self:change(function(state)
      if (state[self.role] or {}).number == self.round.number then
        promote(state, self.role)
      end
    end)
    self.role = "current"
  end
end

--- The run has come to its end. A refresh in which every page has failed does not replace the round before.
---@param has_pages boolean
function Rounds:finish(has_pages)
  local quality = (has_pages or self.role == "current") and "is_whole" or "is_barren"
  self:change(function(state)
    local round = state[self.role] or state.current
    if round and round.number == self.round.number then
      round[quality] = true
    end
  end)
  if has_pages then
    self:promote()
  end
end

return Rounds
