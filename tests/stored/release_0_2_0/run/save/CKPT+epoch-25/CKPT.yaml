# yamllint disable
end-of-epoch: true
epoch: 25
rank:
- 0
- 0.1325
- -25
unixtime: 1798918003.9868174
