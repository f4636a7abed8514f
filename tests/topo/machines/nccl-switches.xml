<!-- Two GPUs under each of two switches, and room for several choices of NICs. -->
<system version="1">
  <cpu numaid="0" affinity="00000001">
    <pci busid="ffff:ff:01.0" class="0x060400">
      <pci busid="0000:00:10.0" class="0x030200"/>
      <pci busid="0000:00:11.0" class="0x030200" vendor="0x10de">
        <gpu dev="1"><nvlink target="fffffff:ff:ff.0" count="18"/></gpu>
      </pci>
      <pci busid="0000:00:1a.0" class="0x020700"/>
      <pci busid="0000:00:1c.0" class="0x020700"/>
      <pci busid="0000:00:03.0" class="0x030000" vendor="0x1a03"/> <!-- a display, and no GPU -->
    </pci>
    <pci busid="0000:00:1e.0" class="0x020000"/>
  </cpu>
  <cpu numaid="1" affinity="00000002">
    <pci busid="ffff:ff:02.0" class="0x060400">
      <pci busid="0000:00:12.0" class="0x030200"/>
      <pci busid="0000:00:13.0" class="0x030200"/>
      <pci busid="0000:00:1b.0" class="0x020700"/>
      <pci busid="0000:00:1d.0" class="0x020700"/>
    </pci>
    <nic><net name="eth0" speed="10000"/></nic>
  </cpu>
</system>
