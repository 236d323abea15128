#!/bin/sh
# Three workers, each in a network namespace of its own, and a hub with Redis and the simulator behind nginx.
# One worker is killed, and another is cut off from Redis for longer than its lease. Run it under `unshare -rnmpf`.
# Usage: fleet_hosts.sh SU_LUA LIST CERTIFICATE KEY
set -eu
su_lua=$1 list=$2 store='redis://192.0.2.2#job'
export PATH="$PATH:/usr/sbin" SCRAPEUNBLOCKER_KEY=sim-key-0000 SCRAPEUNBLOCKER_BASE_URL=https://192.0.2.1 SU_CACERT="$3"

mount -t tmpfs none /run
ip link set lo up
ip link add hub type bridge
ip address add 192.0.2.1/24 dev hub
ip address add 192.0.2.2/24 dev hub
ip link set hub up
for host in 1 2 3; do
  ip netns add host$host
  ip link add port$host type veth peer name eth0 netns host$host
  ip link set port$host master hub up
  ip -n host$host address add 192.0.2.1$host/24 dev eth0
  ip -n host$host link set eth0 up
done

cat > front.conf <<END
daemon off; master_process off; user root; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 192.0.2.1:443 ssl; ssl_certificate $3; ssl_certificate_key $4; location / { proxy_pass http://127.0.0.1:8640; } }
}
END
"$su_lua" sim --limit 30 --latency 0.2 > /dev/null &
nginx -e stderr -p . -c front.conf &
"${SU_REDIS_SERVER:-redis-server}" --bind 192.0.2.2 --protected-mode no --save '' > /dev/null &
until curl -sf --cacert "$3" https://192.0.2.1/_sim/stats && redis-cli -h 192.0.2.2 ping; do sleep 0.05; done > /dev/null 2>&1

for host in 1 2 3; do
  ip netns exec host$host "$su_lua" fetch --concurrency 30 --store "$store" -i "$list" 2> worker$host.log &
  eval "worker$host=$!"
done
until "$su_lua" status --store "$store" 2> /dev/null | grep -q '^[1-9][0-9][0-9] done.* 3 workers'; do sleep 0.05; done

kill -9 "$worker1"
ip route add blackhole 192.0.2.12/32 table 7
ip rule add from 192.0.2.2 table 7
sleep 8
ip rule delete from 192.0.2.2 table 7

for worker in "$worker2" "$worker3"; do
  wait "$worker" && echo 0 || echo $?
done
"$su_lua" export --store "$store" -o out.jsonl
curl -s http://127.0.0.1:8640/_sim/stats > stats.json
