---@meta su.native.sim
-- luacheck: no unused

local native = {}

---@class su.sim.Request
---@field method string
---@field uri string as in the request line: a whole URL if it is meant for a proxy
---@field path string
---@field query string not decoded
---@field headers table<string, string> names in lower case
---@field body string
---@field reused boolean whether its connection has carried a request before

---Ends with exactly one of `reply`, `finish` and `drop`.
---@class su.sim.Responder
local Responder = {}

---@param status integer
---@param headers table<string, string|number>
---@param body string
---@param reason? string
function Responder:reply(status, headers, body, reason) end

---Begins an answer whose body follows by `write`.
---@param status integer
---@param headers table<string, string|number>
function Responder:start(status, headers) end

---@param chunk string
function Responder:write(chunk) end

function Responder:finish() end

---Closes the connection with no answer.
function Responder:drop() end

---@return integer bytes written, but not yet taken by the socket
function Responder:unsent() end

---@return boolean # whether the client has gone
function Responder:abandoned() end

---@class su.sim.Server
local Server = {}

---Serves until Ctrl-C, or else until standard input ends. Raises the first error of a callback.
---@param handler fun(responder: su.sim.Responder, request: su.sim.Request)
---@param until_stdin_closes? boolean
---@return boolean? interrupted
function Server:run(handler, until_stdin_closes) end

---@param seconds number
---@param callback function
function Server:after(seconds, callback) end

---While it does not listen, connections are refused. Those that are open stay.
---@param listening boolean
---@return boolean # whether that could be done
function Server:set_listening(listening) end

---Listens on 127.0.0.1.
---@param port integer 0 picks a free one
---@return su.sim.Server?
---@return integer|string port_or_reason
function native.listen(port) end

---@return number seconds
function native.monotonic() end

---@return number seconds
function native.unix_time() end

---@param text string
---@param plus_is_space? boolean
---@return string
function native.unescape(text, plus_is_space) end

---@param path string
---@return string?
function native.realpath(path) end

---@param text string
---@return integer
function native.crc32(text) end

---@param text string
---@param format "zlib"|"gzip"
---@return string
function native.compress(text, format) end

---@param bytes string
---@return string
function native.to_base64(bytes) end

---@param text string padded
---@return string? # nil unless it is base64
function native.from_base64(text) end

---A byte that makes no sense becomes U+FFFD.
---@param text string
---@param charset string
---@return string? # nil for a charset that is not known
function native.to_utf8(text, charset) end

return native
