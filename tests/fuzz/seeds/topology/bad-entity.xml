<!DOCTYPE system [<!ENTITY a "b">]>
<system>&a;</system>
