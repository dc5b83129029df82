//! Access control for the server: a random token in the path, and checks of the `Host` header and of the user.

use std::fmt::Write;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use super::peer;

pub struct AccessGuard {
    /// Every request's path must begin with this token.
    pub token: String,
    /// The host names that are allowed besides `localhost` and IP addresses, in lower case.
    pub allowed_hosts: Vec<String>,
    /// Whether other users of this machine can see the token, as they can in the arguments of a browser.
    pub is_token_visible: bool,
}

pub fn new_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| io::Error::other(format!("there is no source of randomness ({error})")))?;
    Ok(bytes.iter().fold(String::new(), |mut token, byte| {
        write!(token, "{byte:02x}").ok();
        token
    }))
}

impl AccessGuard {
    pub fn allows_peer(&self, address: SocketAddr) -> bool {
        !(self.is_token_visible && peer::is_other_user(address))
    }

    /// Prevents DNS rebinding, in which another site points its own name at this machine and reads the
    /// responses. IP addresses cannot be rebound, so they are allowed. Any port is allowed, because tunnels
    /// change it.
    pub fn allows_host(&self, header: &str) -> bool {
        let with_port = header.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let host = with_port.map_or(header, |(host, _)| host).to_ascii_lowercase();
        let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        host == "localhost"
            || host.parse::<Ipv4Addr>().is_ok()
            || in_brackets.is_some_and(|host| host.parse::<Ipv6Addr>().is_ok())
            || self.allowed_hosts.contains(&host)
    }

    /// The rest of the path, if it begins with the token.
    pub fn strip_token<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (given, rest) = path.strip_prefix('/')?.split_at_checked(self.token.len())?;
        constant_time_eq::constant_time_eq(given.as_bytes(), self.token.as_bytes()).then_some(rest)
    }
}
