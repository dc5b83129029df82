//! Finds which user of this machine is at the other end of a connection over loopback.

use std::net::{IpAddr, SocketAddr};

/// Linux lists each socket with its owner. Elsewhere, and for a browser outside of WSL, no owner is known.
pub fn is_other_user(peer: SocketAddr) -> bool {
    let sockets = ["tcp", "tcp6"].map(|table| std::fs::read_to_string(format!("/proc/net/{table}")));
    sockets.iter().flatten().flat_map(|table| owners(table, peer)).any(|owner| !is_trusted(owner))
}

/// Root can read the captures anyway, and it owns the forwarded ports of WSL and of containers.
fn is_trusted(user: u32) -> bool {
    #[cfg(unix)]
    if user == rustix::process::geteuid().as_raw() {
        return true;
    }
    user == 0
}

/// Returns the owners of the sockets at `address`. An IPv6 socket that speaks IPv4 has the address at the end of its own.
fn owners(table: &str, address: SocketAddr) -> impl Iterator<Item = u32> {
    const ADDRESS_FIELD: usize = 1;
    const OWNER_FIELD: usize = 7;
    let ip = if let IpAddr::V4(ip) = address.ip() { u32::from_ne_bytes(ip.octets()) } else { 0 };
    let written = format!("{ip:08X}:{:04X}", address.port());
    table.lines().filter_map(move |line| {
        let field = |at| line.split_whitespace().nth(at);
        field(ADDRESS_FIELD).filter(|local| local.ends_with(&written)).and(field(OWNER_FIELD))?.parse().ok()
    })
}
