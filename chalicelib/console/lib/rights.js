// What the signed-in caller may do. The server decides; the console only leaves out what it would refuse.

/** The reply of /v1/auth/info, from signing in on. */
export const caller = { permissions: [] };

export const can = (permission) => caller.permissions.includes(permission);
