"""The selective scan: one operator, with a kernel for each device."""
