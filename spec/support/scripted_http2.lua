-- An HTTP/2 server whose every frame the test chooses. `openssl s_server` adds the TLS, for one connection at a time.
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local http2 = { DATA = 0, HEADERS = 1, RST_STREAM = 3, SETTINGS = 4 }

local END_STREAM, ACK, END_HEADERS = 1, 1, 4
local PREFACE, FRAME_HEAD_SIZE = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 9

-- In HPACK, by their places in its static table.
local STATUS_200, CONTENT_LENGTH = "\136", "\15\13"

local function big_endian(number, size)
  local bytes = ""
  for _ = 1, size do
    bytes = string.char(number % 256) .. bytes
    number = math.floor(number / 256)
  end
  return bytes
end

local function number_at(bytes, at, size)
  local number = 0
  for index = at, at + size - 1 do
    number = number * 256 + bytes:byte(index)
  end
  return number
end

local function frame(kind, flags, stream, payload)
  return big_endian(#payload, 3) .. string.char(kind, flags) .. big_endian(stream, 4) .. payload
end

-- A status of 200, and a Content-Length if `length` is given.
function http2.head(stream, length)
  local headers = STATUS_200
  if length then
    headers = headers .. CONTENT_LENGTH .. string.char(#tostring(length)) .. length
  end
  return frame(http2.HEADERS, END_HEADERS, stream, headers)
end

function http2.data(stream, bytes)
  return frame(http2.DATA, 0, stream, bytes)
end

function http2.last_data(stream, bytes)
  return frame(http2.DATA, END_STREAM, stream, bytes)
end

local Server = {}
Server.__index = Server

-- The key is the server's own, since a port may come up again, and the gate remembers an account's lost slots.
function Server:client(options)
  local own = { key = "key-" .. self.process.pid, base_url = self.url, cacert = self.cacert, http2 = true }
  return su.client(system.words(options, own))
end

-- Up to 16 KB travel in one TLS record.
function Server:send(...)
  self.process.stdin:write(table.concat { ... })
end

-- The streams on which the client has sent a frame of this kind, in order.
function Server:streams_with(kind)
  local bytes, streams = self.process:out(), {}
  local at = #PREFACE + 1
  while at + FRAME_HEAD_SIZE <= #bytes + 1 do
    if bytes:byte(at + 3) == kind then
      streams[#streams + 1] = number_at(bytes, at + 5, 4)
    end
    at = at + FRAME_HEAD_SIZE + number_at(bytes, at, 3)
  end
  return streams
end

-- Waits for the client's request of this number, and returns its stream.
function Server:await_request(number)
  local stream = system.eventually(function() return self:streams_with(http2.HEADERS)[number] end, nil, su.sleep)
  if number == 1 then
    self:send(frame(http2.SETTINGS, 0, 0, ""), frame(http2.SETTINGS, ACK, 0, ""))
  end
  return stream
end

function http2.server()
  local certificate, key = servers.certificate()
  local port = system.free_port()
  local process = system.start {
    "openssl", "s_server", "-quiet", "-alpn", "h2", "-accept", "127.0.0.1:" .. port, "-cert", certificate, "-key", key,
    input = true,
  }
  servers.await_port(port, process)
  return setmetatable({ url = "https://127.0.0.1:" .. port, cacert = certificate, process = process }, Server)
end

return http2
