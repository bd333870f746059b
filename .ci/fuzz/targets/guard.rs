#![no_main]

pi_perm_fuzz::target!(guard);
